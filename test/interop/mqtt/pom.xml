<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>godwit</groupId>
    <artifactId>interop</artifactId>
    <version>0</version>
  </parent>
  <artifactId>mqtt</artifactId>
  <description>The fusesource MQTT client, and messages between MQTT and OpenWire.</description>

  <dependencies>
    <dependency>
      <groupId>godwit</groupId>
      <artifactId>harness</artifactId>
      <version>0</version>
    </dependency>
    <dependency>
      <groupId>org.fusesource.mqtt-client</groupId>
      <artifactId>mqtt-client</artifactId>
      <version>1.16</version>
    </dependency>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-client</artifactId>
      <version>${activemq.version}</version>
    </dependency>
  </dependencies>
</project>
