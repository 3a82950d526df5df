<?xml version="1.0" encoding="UTF-8"?>
<!-- A broker for the warehouse in Zürich. -->
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer">
    <property name="locations"><value>file:${activemq.conf}/credentials.properties</value></property>
  </bean>
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="${site.name}" dataDirectory="${activemq.data}" useJmx="true">
    <destinations><queue physicalName="Aufträge"/></destinations>
    <destinationPolicy><policyMap><policyEntries>
      <policyEntry queue="Aufträge.>" memoryLimit="5 mb">
        <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="${site.letters}"/></deadLetterStrategy>
      </policyEntry>
    </policyEntries></policyMap></destinationPolicy>
    <persistenceAdapter><kahaDB directory="${activemq.data}/kahadb"/></persistenceAdapter>
    <systemUsage><systemUsage>
      <memoryUsage><memoryUsage limit="64 mb"/></memoryUsage>
      <storeUsage><storeUsage limit="10 GB"/></storeUsage>
    </systemUsage></systemUsage>
    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://127.0.0.1:${site.port}?maximumConnections=50&amp;wireFormat.maxFrameSize=1048576"/>
    </transportConnectors>
    <shutdownHooks><bean xmlns="http://www.springframework.org/schema/beans" class="org.apache.activemq.hooks.SpringContextHook"/></shutdownHooks>
  </broker>
  <import resource="jetty.xml"/>
</beans>
