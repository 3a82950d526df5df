package proof

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"net"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit"
)

func newSession(t *testing.T) (caller, called *tls.Conn) {
	near, far := net.Pipe()
	caller, called = tls.Client(near, testkit.Must(NewConfig())), tls.Server(far, testkit.Must(NewConfig()))
	answered := make(chan error)
	go func() { answered <- called.Handshake() }()
	testkit.NoError(t, caller.Handshake())
	testkit.NoError(t, <-answered)
	return caller, called
}

func TestAProofHoldsOnlyForItsSessionPurposeSideAndKey(t *testing.T) {
	key := []byte("key")
	caller, called := newSession(t)
	another, _ := newSession(t)
	shown := testkit.Must(Of(caller, Replica, Caller, key))
	if !bytes.Equal(shown, testkit.Must(Of(called, Replica, Caller, key))) {
		t.Error("the two ends disagree")
	}
	for what, other := range map[string][]byte{
		"session": testkit.Must(Of(another, Replica, Caller, key)),
		"purpose": testkit.Must(Of(called, Mirror, Caller, key)),
		"side":    testkit.Must(Of(called, Replica, Called, key)),
		"key":     testkit.Must(Of(called, Replica, Caller, []byte("other"))),
	} {
		if bytes.Equal(shown, other) {
			t.Error("it holds for another", what)
		}
	}
}

// Releases have to accept each other.
func TestProofsAreAsReleased(t *testing.T) {
	session, _ := newSession(t)
	state := session.ConnectionState()
	for purpose, label := range map[Purpose]string{Replica: "EXPORTER-godwit-replica", Mirror: "EXPORTER-godwit-mirror"} {
		for side, name := range map[Side]string{Caller: "caller", Called: "called"} {
			mac := hmac.New(sha256.New, []byte("key"))
			mac.Write([]byte(name))
			mac.Write(testkit.Must(state.ExportKeyingMaterial(label, nil, 32)))
			if !bytes.Equal(mac.Sum(nil), testkit.Must(Of(session, purpose, side, []byte("key")))) {
				t.Errorf("that of %s for the %s has changed", label, name)
			}
		}
	}
}
