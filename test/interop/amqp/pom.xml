<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>godwit</groupId>
    <artifactId>interop</artifactId>
    <version>0</version>
  </parent>
  <artifactId>amqp</artifactId>
  <description>The AMQP tests, on Qpid JMS, with ActiveMQ's client at the other end of some.</description>

  <dependencies>
    <dependency>
      <groupId>godwit</groupId>
      <artifactId>harness</artifactId>
      <version>0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.qpid</groupId>
      <artifactId>qpid-jms-client</artifactId>
      <version>2.9.0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-client</artifactId>
      <version>${activemq.version}</version>
    </dependency>
  </dependencies>
</project>
