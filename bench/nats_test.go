package main

import (
	"bufio"
	"bytes"
	"strings"
	"testing"
)

func natsLinkReading(input string, output *bytes.Buffer) *natsLink {
	return &natsLink{in: bufio.NewReader(strings.NewReader(input)), out: bufio.NewWriter(output), target: target{durable: true}}
}

func TestANATSReceiverAnswersPingsAndAcknowledges(t *testing.T) {
	var output bytes.Buffer
	l := natsLinkReading("PING\r\nMSG q 1 $JS.ACK.7 4\r\na\r\nb\r\n", &output)
	if body, err := l.receive(); string(body) != "a\r\nb" || err != nil {
		t.Errorf("got %q and %v", body, err)
	}
	if err := l.flush(); err != nil || output.String() != "PONG\r\nPUB $JS.ACK.7 0\r\n\r\n" {
		t.Errorf("it wrote %q: %v", output.String(), err)
	}
}

func TestASendThatJetStreamRefusesIsNotConfirmed(t *testing.T) {
	if _, err := natsLinkReading("MSG q 1 12\r\n{\"error\":{}}\r\n", new(bytes.Buffer)).confirmations(); err == nil {
		t.Error("it was confirmed")
	}
}
