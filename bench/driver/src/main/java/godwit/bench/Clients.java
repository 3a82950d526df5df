package godwit.bench;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;

/** Opens a command's connections, with the client's defaults, and closes them when the command ends. */
final class Clients implements AutoCloseable {
    private final ConnectionFactory factory;
    private final List<Connection> connections = new ArrayList<>();

    Clients(String url, boolean xa) {
        factory = xa ? new ActiveMQXAConnectionFactory(url) : new ActiveMQConnectionFactory(url);
    }

    /** Returns once the broker has accepted the connection. */
    Connection connect() throws JMSException {
        Connection connection = factory.createConnection();
        connections.add(connection);
        connection.setExceptionListener(Driver::fail);
        connection.start();
        return connection;
    }

    /** An automatically acknowledging session on a connection of its own. */
    Session session() throws JMSException {
        return connect().createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    @Override
    public void close() throws JMSException {
        for (Connection connection : connections) {
            connection.close();
        }
    }
}
