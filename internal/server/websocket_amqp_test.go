package server

import (
	"context"
	"net"
	"testing"

	client "github.com/Azure/go-amqp"
	"github.com/coder/websocket"
)

func TestNoWebSocketMessageIsLargerThanTheClientsAMQPFrames(t *testing.T) {
	const frameBytes, bodyBytes = 4096, 1 << 20
	ports, _ := serveSchemes(t, "ws", func(*Options) {})
	ctx := ports["ws"].ctx
	web, err := ports["ws"].dialWeb("", "amqp")
	must(t, err)
	stream := binaryStream(ctx, web, frameBytes)
	conn, err := client.NewConn(ctx, stream, &client.ConnOptions{SASLType: client.SASLTypeAnonymous(), MaxFrameSize: frameBytes})
	must(t, err)
	defer func() { _ = conn.Close() }() // The result is known by then.
	session, err := conn.NewSession(ctx, nil)
	must(t, err)
	sender, err := session.NewSender(ctx, "q", nil)
	must(t, err)
	must(t, sender.Send(ctx, client.NewMessage(make([]byte, bodyBytes)), nil))
	receiver, err := session.NewReceiver(ctx, "q", nil)
	must(t, err)
	m, err := receiver.Receive(ctx, nil)
	must(t, err)
	if len(m.GetData()) != bodyBytes {
		t.Errorf("got %d bytes", len(m.GetData()))
	}
}

// binaryStream fails at a message of more than limit bytes.
func binaryStream(ctx context.Context, web *websocket.Conn, limit int64) net.Conn {
	stream := websocket.NetConn(ctx, web, websocket.MessageBinary)
	web.SetReadLimit(limit)
	return stream
}
