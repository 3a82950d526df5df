<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>godwit</groupId>
    <artifactId>interop</artifactId>
    <version>0</version>
  </parent>
  <artifactId>network-javax</artifactId>
  <description>The BridgeTest of ../network, with ActiveMQ 5 as the peer.</description>

  <dependencies>
    <dependency>
      <groupId>godwit</groupId>
      <artifactId>harness</artifactId>
      <version>0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-broker</artifactId>
      <version>5.19.2</version>
    </dependency>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-jaas</artifactId>
      <version>5.19.2</version>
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
                  <fileset dir="${project.basedir}/../network/src/test/java" excludes="**/TopologyTest.java,**/MqttSenderTest.java,**/GroupsTest.java,**/MirrorTest.java,**/AdvisoryTest.java,**/ProxyTest.java"/>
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
