package discovery

import (
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
)

const alivePrefix = "default.ActiveMQ-4.alive.%localhost%"

var endpoints = map[string]string{
	"tcp://a:1":                             "tcp://a:1",
	"ssl://broker_1.example.:061617/":       "ssl://broker_1.example.:61617",
	"nio://10.0.0.1:1":                      "tcp://10.0.0.1:1",
	"auto+nio+ssl://[fd00::1]:1":            "ssl://[fd00::1]:1",
	"ssl://a:1?socket.verifyHostName=false": "ssl://a:1",
	"tcp://a:1/b:2#c":                       "tcp://a:1",

	"": "", "tcp://a": "", "tcp://:1": "", "tcp://a:0": "", "tcp://a:65536": "", "tcp:a:1": "", "tcp://user:password@a:1": "",
	"tcp://0.0.0.0:1": "", "tcp://[::]:1": "", "tcp://239.255.2.3:1": "", "tcp://[fe80::1%25eth0]:1": "",
	"tcp://a,b:1": "", "tcp://a:1,tcp://b:1": "", "tcp://a\n:1": "", "tcp://<b>:1": "", "tcp://" + strings.Repeat("a", 254) + ":1": "",
	"stomp://a:1": "", "vm://a:1?brokerConfig=xbean:b": "", "failover:(tcp://a:1)": "", "multicast://default:1": "",
}

func TestAnAnnouncementYieldsOnlyAHostAndAPort(t *testing.T) {
	for announced, want := range endpoints {
		if got, ok := decode([]byte(alivePrefix+announced), "default"); got.url != want || ok != (want != "") {
			t.Errorf("%q gave %q, %t, and not %q", announced, got.url, ok, want)
		}
	}
}

func TestDatagramsAreWrittenAndReadAsActiveMQsAre(t *testing.T) {
	for text, a := range map[string]announcement{
		"a.b.ActiveMQ-4.alive.%localhost%tcp://c:1": {"tcp://c:1", true}, "a.b.ActiveMQ-4.dead.%localhost%tcp://c:1": {"tcp://c:1", false},
	} {
		if got, ok := decode([]byte(text), "a.b"); !ok || got != a || string(a.encode("a.b")) != text {
			t.Errorf("%s was read as %v, and written as %s", text, got, a.encode("a.b"))
		}
		for _, other := range []string{"a", "b", "a.b.c"} {
			if _, ok := decode([]byte(text), other); ok {
				t.Errorf("the group %s took %s", other, text)
			}
		}
	}
	for _, text := range []string{"", "a.ActiveMQ-4.", "a.ActiveMQ-4.alive.%tcp://c:1", "a.ActiveMQ-4.ill.%localhost%tcp://c:1", "alive.%localhost%tcp://c:1"} {
		if _, ok := decode([]byte(text), "a"); ok {
			t.Errorf("%q was taken", text)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for announced := range endpoints {
		f.Add([]byte(alivePrefix + announced))
	}
	f.Fuzz(func(t *testing.T, datagram []byte) {
		a, ok := decode(datagram, "default")
		if !ok {
			return
		}
		parsed, err := url.Parse(a.url)
		if err != nil || a.url != "tcp://"+parsed.Host && a.url != "ssl://"+parsed.Host || strings.ContainsAny(a.url, "?&,()@% \n") {
			t.Fatalf("it gave %q: %v", a.url, err)
		}
		if again, _ := decode(a.encode("default"), "default"); again != a {
			t.Fatalf("%v came back as %v", a, again)
		}
	})
}

// script drives a listener without a socket or a clock.
type script struct {
	*listener
	now            time.Time
	known, bridged map[string]bool
	logged         strings.Builder
}

func newScript(t *testing.T) *script {
	s := &script{now: time.Unix(1, 0), known: map[string]bool{}, bridged: map[string]bool{}}
	agent := Agent{Options: DefaultOptions(), Own: []string{"nio://own:1?a=b"}, InUse: func(url string) bool { return s.bridged[url] },
		Log: slog.New(slog.NewTextHandler(&s.logged, nil))}
	s.listener = agent.listener(func(url string, present bool) {
		if s.known[url] == present {
			t.Errorf("%s was reported as %t twice", url, present)
		}
		if s.known[url] = true; !present {
			delete(s.known, url)
		}
	})
	return s
}

func (s *script) say(url string, alive bool) {
	s.hear(announcement{url, alive}.encode("default"), s.now)
}

func (s *script) wait(d time.Duration) (known string) {
	s.now = s.now.Add(d)
	s.review(s.now)
	return strings.Join(slices.Sorted(maps.Keys(s.known)), " ")
}

func TestAPeerWithoutABridgeIsForgottenWhenItSaysSoOrMissesTenAnnouncements(t *testing.T) {
	s := newScript(t)
	expect := func(after time.Duration, want string) {
		t.Helper()
		if got := s.wait(after); got != want {
			t.Errorf("it knows %s, and not %s", got, want)
		}
	}
	for _, url := range []string{"tcp://a:1", "tcp://b:1", "nio://b:1", "tcp://c:1", "tcp://d:1", "tcp://brief:1", "tcp://own:1"} {
		s.say(url, true)
	}
	s.say("tcp://brief:1", false)
	expect(5*time.Second, "tcp://a:1 tcp://b:1 tcp://c:1 tcp://d:1")
	s.bridged["tcp://d:1"] = true
	s.say("tcp://a:1", true)
	s.say("tcp://c:1", false)
	s.say("tcp://d:1", false)
	expect(0, "tcp://a:1 tcp://b:1 tcp://d:1")
	expect(time.Second, "tcp://a:1 tcp://d:1")
	clear(s.bridged)
	expect(0, "tcp://a:1")
}

func TestAFloodDisplacesNoKnownPeerAndIsLoggedOnce(t *testing.T) {
	s := newScript(t)
	for round := range 20 {
		s.say("tcp://known:1", true)
		for i := range 10 * MaxPeers {
			s.say(fmt.Sprintf("tcp://flood%d:%d", round, i+1), i%3 > 0)
		}
		if known := s.wait(time.Second); len(s.peers) > MaxPeers || !s.known["tcp://known:1"] {
			t.Fatalf("after %d rounds it knows %s", round, known)
		}
	}
	if strings.Count(s.logged.String(), "\n") != 1 {
		t.Error(s.logged.String())
	}
}

func TestTheRosterListsEachMatchingBrokerOnce(t *testing.T) {
	b, c := Broker{"east-b", "nio://b:1?x=1,2"}, Broker{"east-c", "auto+ssl://c:1"}
	unlisted := []Broker{{"north-east-d", "tcp://d:1"}, {"east-e", "vm://e?brokerConfig=xbean:f"}, {"east-a", "tcp://a:1"}}
	for forget, want := range map[bool]string{false: "[tcp://a:1 nio://b:1?x=1%2C2 ssl://c:1]", true: "[tcp://a:1 ssl://c:1]"} {
		r := NewRoster("tcp://a:1", RosterOptions{Filter: "west|east-.*", Forget: forget})
		r.Update(append(unlisted, b, b))
		if got := fmt.Sprint(r.Update([]Broker{c, c})); got != want {
			t.Errorf("with Forget %t it lists %s", forget, got)
		}
	}
}

func TestBrokersThatHaveGoneMakeWayInAFullRoster(t *testing.T) {
	r, steady := NewRoster("tcp://own:1", RosterOptions{}), Broker{URL: "tcp://steady:1"}
	for i := range 10 * MaxPeers {
		passing := Broker{URL: fmt.Sprintf("tcp://passing:%d", i+1)}
		if got := r.Update([]Broker{steady, passing}); len(got) != min(i+3, MaxPeers+1) || got[1] != steady.URL || got[len(got)-1] != passing.URL {
			t.Fatalf("after %d it lists %v", i, got)
		}
	}
}

func TestAnAnnouncementCannotTalkAConnectorOutOfTLS(t *testing.T) {
	const secure, both = "ssl://b:1", "ssl://b:1 tcp://a:1"
	for _, test := range []struct {
		own      []string
		required *bool
		want     string
	}{
		{nil, nil, both},
		{[]string{"ssl://own:1", "nio://own:2"}, nil, both},
		{[]string{"nio+ssl://own:1", "stomp://own:2"}, nil, secure},
		{[]string{"ssl://own:1"}, new(false), both},
		{[]string{"tcp://own:1"}, new(true), secure},
	} {
		s := newScript(t)
		s.Own, s.RequireTLS = test.own, test.required
		s.listener = s.Agent.listener(s.report)
		for range 2 {
			s.say("tcp://a:1", true)
			s.say(secure, true)
		}
		got, warnings := s.wait(0), strings.Count(s.logged.String(), "requireTLS=false")
		if got != test.want || (warnings == 1) != (got == secure) {
			t.Errorf("%+v knows %s, and has warned %d times", test, got, warnings)
		}
	}
}
