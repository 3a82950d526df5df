package godwit.bench;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.nio.charset.StandardCharsets;
import java.util.UUID;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/** A session and its transactions, one after another: local ones, or XA ones with two phases on an XA connection. */
final class Transactions {
    private final Session session;
    private final XAResource resource;
    private Xid current;

    Transactions(Connection connection, boolean transacted) throws JMSException {
        if (connection instanceof XAConnection xa) {
            XASession branch = xa.createXASession();
            session = branch;
            resource = branch.getXAResource();
        } else {
            session = connection.createSession(transacted, Session.AUTO_ACKNOWLEDGE);
            resource = null;
        }
    }

    Session session() {
        return session;
    }

    void begin() {
        if (resource == null) {
            return;
        }
        current = new Id(1, UUID.randomUUID().toString().getBytes(StandardCharsets.UTF_8), new byte[] {1});
        try {
            resource.start(current, XAResource.TMNOFLAGS);
        } catch (XAException failure) {
            Driver.fail(failure);
        }
    }

    void commit() throws JMSException {
        if (resource == null) {
            session.commit();
            return;
        }
        try {
            resource.end(current, XAResource.TMSUCCESS);
            if (resource.prepare(current) == XAResource.XA_OK) {
                resource.commit(current, false);
            }
        } catch (XAException failure) {
            Driver.fail(failure);
        }
    }

    /** Its components are named for the methods that they implement. */
    private record Id(int getFormatId, byte[] getGlobalTransactionId, byte[] getBranchQualifier) implements Xid {
    }
}
