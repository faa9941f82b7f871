rule greeted:
    input: "/home/ada/data/in"
    output: "greeted.txt"
    conda: "../greet.yaml"
    shell:
        """
        greet >{output}
        cat {input} >>{output}
        """


rule contained:
    output: "contained.txt"
    container: "/home/ada/images/shell.sif"
    shell: "cat /greeting /bound/in >{output}"
