process greeted {
    conda '/home/ada/envs/greet'

    input:
    path text

    output:
    path "${text}.greeted"

    script:
    """
    { greet; shout <$text; } >${text}.greeted
    """
}

process contained {
    container '/home/ada/images/shell.sif'
    // The first attempt fails, with a status that must reach Nextflow.
    errorStrategy { task.exitStatus == 3 ? 'retry' : 'terminate' }
    publishDir 'results', mode: 'copy'

    input:
    path parts

    output:
    path 'all.txt'
    stdout

    script:
    """
    [ ${task.attempt} = 2 ] || exit 3
    cat *.greeted /greeting >all.txt
    echo said in a task
    """
}

workflow {
    contained(greeted(Channel.fromPath('/home/ada/data/*')).collect())[1].view { it.trim() }
}
