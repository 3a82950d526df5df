<?xml version="1.0" encoding="UTF-8"?>
<!-- ActiveMQ's own activemq.xml can take the place of this file. "godwit check FILE" says whether Godwit accepts it. -->
<beans xmlns="http://www.springframework.org/schema/beans">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="localhost">

    <!-- Whoever can reach a connector may do anything. Before you set GODWIT_BIND to more than loopback, ask for a login,
         with ACTIVEMQ_CONNECTION_USER and ACTIVEMQ_CONNECTION_PASSWORD or like this:
    <plugins>
      <simpleAuthenticationPlugin>
        <users>
          <authenticationUser username="app" password="${APP_PASSWORD}" groups="apps"/>
        </users>
      </simpleAuthenticationPlugin>
    </plugins>
    -->

    <transportConnectors>
      <transportConnector name="openwire" uri="auto://${GODWIT_BIND:127.0.0.1}:61616"/>
      <transportConnector name="amqp" uri="amqp://${GODWIT_BIND:127.0.0.1}:5672"/>
      <transportConnector name="stomp" uri="stomp://${GODWIT_BIND:127.0.0.1}:61613"/>
      <transportConnector name="mqtt" uri="mqtt://${GODWIT_BIND:127.0.0.1}:1883"/>
      <transportConnector name="ws" uri="ws://${GODWIT_BIND:127.0.0.1}:61614"/>
    </transportConnectors>
  </broker>
</beans>
