//go:build !race

package chaos

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
)

const (
	clientPassword, monitorPassword = "for <clients> & $others", "for-monitors"
	// queueSize is what KEDA's scaler for ActiveMQ reads.
	queueSize = "/api/jolokia/read/org.apache.activemq:type=Broker,brokerName=godwit,destinationType=Queue,destinationName=" + secondQueue + "/QueueSize"
)

func TestTheChartsPodsKeepEveryConfirmedMessage(t *testing.T) {
	needHelm(t)
	binary := isolate(t)
	if binary == "" {
		return
	}
	c := newCluster(t, binary)
	c.putSecret("godwit-secrets", map[string]string{
		"admin-password": password, "client-password": clientPassword, "monitor-password": monitorPassword, "replica-secret": "for-replicas",
	})
	runGroup(c)
	for ordinal := range c.pods {
		c.delete(ordinal, syscall.SIGKILL)
	}
	runSingleBroker(c)
}

func runGroup(c *cluster) {
	const withTLS, upgraded = "tls.secretName=godwit-tls", "tls.secretName=godwit-tls,image=godwit:2"
	authority := securitytest.NewIdentity(c.t, "authority", nil)
	c.issueCertificate(authority)
	trust := &tls.Config{RootCAs: authority.Pool(), ServerName: "godwit.messaging.svc"}

	c.t.Log("the first start, with names that do not resolve yet")
	c.apply("godwit", withTLS)
	order := rand.New(rand.NewPCG(*seed, 0)).Perm(3)
	for _, ordinal := range order[:2] {
		c.create(ordinal)
		c.expectStandby(ordinal)
	}
	c.create(order[2])
	c.awaitReady(order...)
	p := startProducer(c, client.Options{URL: "ssl://", TLS: trust})
	p.awaitMore()

	c.t.Log("a rolling update")
	c.apply("godwit", upgraded)
	c.expectRolled(3, p)

	c.t.Log("the leader's volume is lost, and the certificate is renewed")
	renewed := c.issueCertificate(authority)
	var leader int
	c.await("a pod leads", func() bool {
		leader = slices.IndexFunc([]int{0, 1, 2}, func(i int) bool { return c.members(0).Leader == c.domainName(c.pods[i])+":61619" })
		return leader >= 0
	})
	claim := c.pods[leader].path("claim")
	c.delete(leader, syscall.SIGKILL)
	must(c.t, os.RemoveAll(claim))
	c.create(leader)
	c.awaitReady(leader)
	p.awaitMore()
	for _, each := range c.pods {
		c.await(each.name+" shows the new certificate", func() bool { return each.shows(renewed, trust) })
	}

	c.t.Log("growing from three to five")
	c.apply("godwit", upgraded+",replicas=5")
	for _, ordinal := range []int{3, 4} {
		c.create(ordinal)
		c.expectStandby(ordinal)
	}
	for _, ordinal := range []int{3, 4} {
		c.await("a member is added", func() bool {
			return c.operate(0, "members", "add", "tcp://"+c.domainName(c.pods[ordinal])+":61619") != nil
		})
	}
	c.expectRolled(3, p)
	c.await("five members vote", func() bool {
		members := c.members(4).Members
		return len(members) == 5 && !slices.ContainsFunc(members, func(m admin.Member) bool { return !m.Voting })
	})
	for _, each := range c.pods {
		c.await(each.name+" answers Prometheus and KEDA", func() bool {
			return each.tellsMonitor("/metrics", "godwit_master") && each.tellsMonitor(queueSize, `"status":200`)
		})
	}
	// Of those that are left, only one has kept its volume from the start.
	c.delete((leader+1)%3, syscall.SIGKILL)
	c.delete(3, syscall.SIGKILL)
	p.awaitMore()
	p.expectAllStored()
}

func runSingleBroker(c *cluster) {
	c.t.Log("one broker, which is updated")
	c.apply("single", "replicas=1")
	c.create(0)
	c.awaitReady(0)
	p := startProducer(c, client.Options{URL: "tcp://"})
	p.awaitMore()
	if _, err := client.Dial(c.t.Context(), client.Options{URL: "tcp://" + c.pods[0].address + ":61616"}); !isRefusal(err, "SecurityException") {
		c.t.Fatalf("a client without a login got %v", err)
	}
	c.apply("single", "replicas=1,connectors.openwire.options=maximumConnections=100&wireFormat.maxFrameSize=1000000")
	c.expectRolled(1, p)

	c.t.Log("growing from one to three")
	c.apply("single", "replicas=3")
	for _, ordinal := range []int{1, 2} {
		c.create(ordinal)
		c.expectStandby(ordinal)
	}
	c.delete(0, syscall.SIGTERM)
	c.create(0)
	c.awaitReady(0, 1, 2)
	p.awaitMore()
	c.delete(0, syscall.SIGKILL)
	p.expectAllStored()
}

func (c *cluster) expectRolled(want int, p *producer) {
	if replaced := c.roll(p.awaitMore); replaced != want {
		c.t.Fatalf("%d pods were replaced, and not %d", replaced, want)
	}
}

func (c *cluster) issueCertificate(authority *securitytest.Identity) *x509.Certificate {
	identity := securitytest.NewIdentity(c.t, "godwit", authority, func(certificate *x509.Certificate) {
		certificate.DNSNames = []string{"godwit.messaging.svc", "*.godwit-peers.messaging.svc.cluster.local"}
	})
	c.putSecret("godwit-tls", map[string]string{"tls.key": identity.KeyPEM(), "tls.crt": identity.CertificatePEM(), "ca.crt": authority.CertificatePEM()})
	return identity.Certificate
}

// operate runs a command as kubectl exec does. It returns nil if that fails, as it does during an election.
func (c *cluster) operate(ordinal int, arguments ...string) []byte {
	operator := c.pods[ordinal].exec(slices.Concat([]string{"godwit"}, arguments, []string{"--json", "--ca-file", "/etc/godwit-tls/ca.crt"})...)
	operator.Stderr = c.t.Output()
	output, err := operator.Output()
	if err != nil {
		return nil
	}
	return output
}

func (c *cluster) members(ordinal int) (members admin.Cluster) {
	if output := c.operate(ordinal, "members"); output != nil {
		must(c.t, json.Unmarshal(output, &members))
	}
	return members
}

func (p *pod) shows(certificate *x509.Certificate, trust *tls.Config) bool {
	conn, err := tls.Dial("tcp", p.address+":"+p.container().port("openwire"), trust)
	return err == nil && conn.Close() == nil && conn.ConnectionState().PeerCertificates[0].Equal(certificate)
}

// tellsMonitor reports whether the user that Prometheus and KEDA log in as finds the words at a path.
func (p *pod) tellsMonitor(path, words string) bool {
	response, err := kubelet.Get("https://monitor:" + monitorPassword + "@" + p.address + ":" + p.container().port("http") + path)
	if err != nil {
		return false
	}
	body, err := io.ReadAll(response.Body)
	return errors.Join(err, response.Body.Close()) == nil && bytes.Contains(body, []byte(words))
}

// producer sends numbered messages through the clients' Service. It repeats one that is not confirmed, as a failover: client does.
type producer struct {
	*cluster
	// options have only the scheme in their URL.
	options   client.Options
	confirmed atomic.Int64
	stopping  atomic.Bool
	stopped   chan struct{}
}

func startProducer(c *cluster, options client.Options) *producer {
	options.User, options.Password, options.ConnectionID = "app", clientPassword, "ID:producer"
	p := &producer{cluster: c, options: options, stopped: make(chan struct{})}
	go func() {
		defer close(p.stopped)
		for c.t.Context().Err() == nil && p.connect(p.send) != nil {
			time.Sleep(rest)
		}
	}()
	c.t.Cleanup(func() { <-p.stopped })
	return p
}

// connect does some work on one connection, to any of the Service's endpoints.
func (p *producer) connect(work func(*session) error) error {
	var endpoints []string
	for _, address := range p.endpoints.Range {
		endpoints = append(endpoints, address.(string))
	}
	if endpoints == nil {
		return errors.New("no pod is ready")
	}
	options := p.options
	options.URL += endpoints[rand.IntN(len(endpoints))]
	ctx, cancel := context.WithCancel(p.t.Context())
	defer cancel()
	// The address may have gone with its pod, and then nothing answers.
	watchdog := time.AfterFunc(5*silence, cancel)
	conn, err := client.Dial(ctx, options)
	watchdog.Stop()
	if err != nil {
		return err
	}
	defer conn.Abort()
	return work(&session{ctx: ctx, conn: conn})
}

// send stops only after a confirmation, so that no message is in doubt.
func (p *producer) send(s *session) error {
	for {
		number := p.confirmed.Load() + 1
		if err := s.conn.Pipeline(s.content(secondQueue, number, Label{"p", number})).Wait(); err != nil {
			return err
		}
		p.confirmed.Store(number)
		if p.stopping.Load() {
			return nil
		}
		time.Sleep(rest)
	}
}

func (p *producer) awaitMore() {
	p.t.Helper()
	// The answer to one may be on its way already.
	enough := p.confirmed.Load() + 2
	p.await("a further message is confirmed", func() bool { return p.confirmed.Load() >= enough })
}

func (p *producer) expectAllStored() {
	p.t.Helper()
	p.awaitMore()
	p.stopping.Store(true)
	<-p.stopped
	var stored, sent []Label
	p.await("the queue is read", func() bool {
		return p.connect(func(s *session) (err error) {
			stored, err = s.browse()
			return err
		}) == nil
	})
	for number := range p.confirmed.Load() {
		sent = append(sent, Label{"p", number + 1})
	}
	if !slices.Equal(stored, sent) {
		p.t.Fatalf("%d messages were confirmed, and the queue has %v", len(sent), stored)
	}
	p.t.Logf("all %d confirmed messages are there, once and in order", len(sent))
}
