package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARivalRunsOnlyTheRowsWhoseProtocolsItSpeaks(t *testing.T) {
	var names []string
	for _, w := range filter(workloads, mosquitto.takesPart) {
		names = append(names, w.name)
	}
	if got, want := strings.Join(names, " "), "mqtt-qos1 mqtt-qos0 mqtt-clients mqtt-idle"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAMissingRivalIsNamedWithItsPackage(t *testing.T) {
	p := product{title: "Rival", installed: filepath.Join(t.TempDir(), "absent"), installation: "apt-get install rival"}
	if note := p.absence(); !strings.Contains(note, "apt-get install rival") {
		t.Errorf("got %q", note)
	}
	if note := products[godwit].absence(); note != "" {
		t.Errorf("got %q", note)
	}
}

func TestEveryBrokerIsGivenItsLoopbackPorts(t *testing.T) {
	for entrant, p := range products {
		b := broker{entrant: entrant, home: t.TempDir(), protocols: filter(p.speaks, func(p protocol) bool { return p != httpAPI })}
		if err := b.configure(); err != nil {
			t.Fatal(err)
		}
		for name := range p.files {
			text, err := os.ReadFile(filepath.Join(b.home, name))
			if got := strings.Count(string(text), "127.0.0.1"); err != nil || got != len(b.protocols) {
				t.Errorf("%s listens on loopback %d times: %v\n%s", entrant, got, err, text)
			}
		}
	}
}
