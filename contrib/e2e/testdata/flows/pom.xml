<!-- Nextflow as its makers publish it. This is the latest version of which Maven Central has every part. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>jobrace</groupId>
  <artifactId>nextflow-for-tests</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>io.nextflow</groupId>
      <artifactId>nextflow</artifactId>
      <version>24.10.0</version>
    </dependency>
  </dependencies>
</project>
