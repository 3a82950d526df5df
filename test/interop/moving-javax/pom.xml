<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>godwit</groupId>
    <artifactId>interop</artifactId>
    <version>0</version>
  </parent>
  <artifactId>moving-javax</artifactId>
  <description>The ExportTest and GradualTest of ../moving, with the oldest ActiveMQ that an export is for.</description>

  <dependencies>
    <dependency>
      <groupId>godwit</groupId>
      <artifactId>harness</artifactId>
      <version>0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-kahadb-store</artifactId>
      <version>5.15.0</version>
    </dependency>
  </dependencies>

  <build>
    <testSourceDirectory>${project.build.directory}/javax-sources</testSourceDirectory>
    <plugins>
      <plugin>
        <artifactId>maven-antrun-plugin</artifactId>
        <version>3.1.0</version>
        <executions>
          <execution>
            <phase>generate-test-sources</phase>
            <goals>
              <goal>run</goal>
            </goals>
            <configuration>
              <target>
                <delete dir="${project.build.testSourceDirectory}"/>
                <copy todir="${project.build.testSourceDirectory}" encoding="UTF-8" preservelastmodified="true">
                  <fileset dir="${project.basedir}/../moving/src/main/java" includes="**/Traffic.java"/>
                  <fileset dir="${project.basedir}/../moving/src/test/java" includes="**/Client.java,**/ExportTest.java,**/GradualTest.java"/>
                  <filterchain>
                    <replacestring from="jakarta.jms" to="javax.jms"/>
                  </filterchain>
                </copy>
              </target>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
