<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>godwit</groupId>
    <artifactId>interop</artifactId>
    <version>0</version>
  </parent>
  <artifactId>carriers</artifactId>
  <description>The Java client over UDP and through an HTTP tunnel.</description>

  <dependencies>
    <dependency>
      <groupId>godwit</groupId>
      <artifactId>harness</artifactId>
      <version>0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-client</artifactId>
      <version>${activemq.version}</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- The tunnel's client reads and writes the fields of exceptions. -->
          <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx1g --add-opens java.base/java.lang=ALL-UNNAMED</argLine>
          <!-- It trusts only these packages, as by default. -->
          <systemPropertyVariables>
            <org.apache.activemq.SERIALIZABLE_PACKAGES>org.apache.activemq,org.fusesource.hawtbuf,com.thoughtworks.xstream.mapper</org.apache.activemq.SERIALIZABLE_PACKAGES>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
