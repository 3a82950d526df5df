package godwit.network;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Passes the connections to a loopback port on to another, and can be cut. */
final class Link implements AutoCloseable {
    /** An end of the link. */
    enum End { DIALLER, TARGET }

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final List<Socket> sockets = new ArrayList<>();
    private final ServerSocket listener;
    private final int targetPort;
    private boolean whole = true;
    private volatile End muted;

    Link(String target) throws IOException {
        targetPort = URI.create(target).getPort();
        listener = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"));
        threads.submit((Callable<Void>) () -> {
            while (true) {
                connect(listener.accept());
            }
        });
    }

    String url() {
        return "tcp://127.0.0.1:" + listener.getLocalPort();
    }

    /** Drops all that one end sends, until the next cut. */
    void mute(End end) {
        muted = end;
    }

    /** Ends all connections, and takes no more until it is mended. */
    synchronized void cut() throws IOException {
        whole = false;
        for (Socket socket : sockets) {
            socket.close();
        }
        sockets.clear();
        muted = null;
    }

    synchronized void mend() {
        whole = true;
    }

    private synchronized void connect(Socket dialler) throws IOException {
        if (!whole) {
            dialler.close();
            return;
        }
        Socket target = new Socket(listener.getInetAddress(), targetPort);
        sockets.addAll(List.of(dialler, target));
        threads.submit(() -> pass(End.DIALLER, dialler, target));
        threads.submit(() -> pass(End.TARGET, target, dialler));
    }

    private Void pass(End end, Socket from, Socket to) throws IOException {
        try (from; to) {
            to.setTcpNoDelay(true);
            byte[] buffer = new byte[1 << 16];
            for (int count; (count = from.getInputStream().read(buffer)) >= 0;) {
                if (muted != end) {
                    to.getOutputStream().write(buffer, 0, count);
                }
            }
        }
        return null;
    }

    @Override
    public void close() throws IOException {
        listener.close();
        cut();
        threads.shutdown();
    }
}
