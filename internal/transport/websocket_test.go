package transport

import (
	"bufio"
	"io"
	"net/http"
	"slices"
	"testing"
)

func TestAWebSocketFrameThatIsCutShortGivesNoBytesThatWereNotSent(t *testing.T) {
	got := make(chan string, 1)
	socket := serve(t, Options{}, func(conn *Conn) {
		_, err := conn.Upgrade(WebOptions{}, func() bool { return true })
		for err == nil {
			err = conn.Fill(len(conn.Buffered()) + 1)
		}
		got <- string(conn.Buffered())
	})()
	_, err := io.WriteString(socket, "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n")
	must(t, err)
	response, err := http.ReadResponse(bufio.NewReader(socket), nil)
	must(t, err)
	must(t, response.Body.Close())
	// A mask of spaces changes the case of letters. The second frame has 3 of its 9 bytes.
	_, err = io.WriteString(socket, "\x81\x85    WHOLE"+"\x81\x89    CUT")
	must(t, err)
	must(t, socket.Close())
	if text := <-got; !slices.Contains([]string{"whole", "wholec", "wholecu", "wholecut"}, text) {
		t.Errorf("the stream is %q", text)
	}
}
