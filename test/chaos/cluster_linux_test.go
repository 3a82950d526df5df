//go:build !race

package chaos

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// nameServer is the test's own address on the bridge.
const nameServer = "192.0.2.254"

// cluster stands in for Kubernetes, with one release at a time. It does what the StatefulSet controller and the cluster's DNS do.
type cluster struct {
	*group
	hosts   []host
	secrets map[string]map[string]string
	release string
	objects map[string]manifest
	pods    map[int]*pod
	// created counts pods, to give each an address of its own.
	created int
	// names has the netip.Addr of each DNS name, and endpoints the address to which the clients' Service sends for each pod.
	names, endpoints sync.Map
}

func newCluster(t *testing.T, binary string) *cluster {
	c := &cluster{
		group: &group{t: t, setup: setup{current: binary}, folder: t.TempDir()}, hosts: newHosts(t, 5),
		secrets: map[string]map[string]string{}, pods: map[int]*pod{},
	}
	must(t, os.Mkdir(c.projection(""), 0o700))
	must(t, syscall.Mount("projections", c.projection(""), "tmpfs", 0, ""))
	socket, err := net.ListenPacket("udp", nameServer+":53")
	must(t, err)
	go c.serveNames(socket)
	t.Cleanup(func() {
		for _, p := range c.pods {
			if log := p.log(); t.Failed() {
				t.Logf("the log of %s ends:\n%s", p.name, log[max(0, len(log)-3000):])
			}
			must(t, p.unmountRoot())
		}
		must(t, errors.Join(socket.Close(), syscall.Unmount(c.projection(""), syscall.MNT_DETACH)))
	})
	return c
}

func (c *cluster) serveNames(socket net.PacketConn) {
	for packet := make([]byte, 1500); ; {
		length, asker, err := socket.ReadFrom(packet)
		if err != nil {
			return
		}
		var m dnsmessage.Message
		if m.Unpack(packet[:length]) != nil || len(m.Questions) != 1 {
			continue
		}
		m.Response, m.Authoritative = true, true
		question := m.Questions[0]
		address, known := c.names.Load(question.Name.String())
		if !known {
			m.RCode = dnsmessage.RCodeNameError
		} else if question.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: address.(netip.Addr).As4()},
			}}
		}
		if answer, err := m.Pack(); err == nil {
			_, _ = socket.WriteTo(answer, asker) // The resolver asks again.
		}
	}
}

func writeFiles(t *testing.T, folder string, files map[string]string) {
	must(t, os.MkdirAll(folder, 0o700))
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o400))
	}
}

// projection is the folder of a ConfigMap or a Secret.
func (c *cluster) projection(name string) string { return filepath.Join(c.folder, "projections", name) }

// project changes all files of a ConfigMap or a Secret at once, as the kubelet does: each is a link through the link ..data.
func (c *cluster) project(name string, files map[string]string) {
	folder := c.projection(name)
	must(c.t, os.MkdirAll(folder, 0o700))
	version, err := os.MkdirTemp(folder, "..")
	must(c.t, err)
	writeFiles(c.t, version, files)
	must(c.t, os.Symlink(filepath.Base(version), filepath.Join(folder, "..next")))
	must(c.t, os.Rename(filepath.Join(folder, "..next"), filepath.Join(folder, "..data")))
	for file := range files {
		if err := os.Symlink("..data/"+file, filepath.Join(folder, file)); !errors.Is(err, os.ErrExist) {
			must(c.t, err)
		}
	}
}

func (c *cluster) putSecret(name string, data map[string]string) {
	c.secrets[name] = data
	c.project(name, data)
}

func (c *cluster) statefulSet() manifest { return c.objects["StatefulSet/"+c.release] }

// apply installs or upgrades a release. It touches no pod.
func (c *cluster) apply(release, values string) {
	c.release, c.objects = release, render(c.t, release, values)
	if policy := c.statefulSet().Spec.PodManagementPolicy; policy != "Parallel" {
		c.t.Fatalf("with the policy %q, Kubernetes makes no second pod until the first is ready", policy)
	}
	c.project(release, c.objects["ConfigMap/"+release].Data)
}

func (c *cluster) domainName(p *pod) string {
	return p.name + "." + c.statefulSet().Spec.ServiceName + ".messaging.svc.cluster.local"
}

// create starts a pod at a new address, and waits for its startup probe. Its name does not resolve until then.
func (c *cluster) create(ordinal int) {
	c.created++
	h := c.hosts[ordinal]
	h.address = "192.0.2." + strconv.Itoa(100+c.created)
	h.ip("address flush dev cable", "address add "+h.address+"/24 dev cable")
	name := fmt.Sprint(c.release, "-", ordinal)
	p := &pod{node: &node{host: h, binary: c.current, folder: filepath.Join(c.folder, name)}, name: name, template: c.statefulSet().Spec.Template}
	p.start(c)
	c.pods[ordinal], c.nodes = p, append(c.nodes, p.node)
	c.await(name+" has started", func() bool { return p.passes(p.container().Startup) })

	peers := c.objects["Service/"+c.statefulSet().Spec.ServiceName]
	if peers.Spec.ClusterIP != "None" || !peers.Spec.PublishNotReadyAddresses || !p.isSelectedBy(peers) {
		c.t.Fatalf("%s has no DNS name while it is not ready", name)
	}
	c.names.Store(c.domainName(p)+".", netip.MustParseAddr(p.address))
}

// awaitReady adds each pod to the clients' Service once it is ready.
func (c *cluster) awaitReady(ordinals ...int) {
	c.t.Helper()
	service := c.objects["Service/"+c.release]
	for _, ordinal := range ordinals {
		p := c.pods[ordinal]
		c.await(p.name+" is ready", p.isReady)
		for _, port := range service.Spec.Ports {
			if port.Name == "openwire" && p.isSelectedBy(service) {
				c.endpoints.Store(p.name, p.address+":"+p.container().port(port.TargetPort))
			}
		}
	}
}

// expectStandby checks that a pod gets no clients, and that the kubelet leaves it running.
func (c *cluster) expectStandby(ordinal int) {
	c.t.Helper()
	if p := c.pods[ordinal]; p.isReady() || !p.passes(p.container().Liveness) {
		c.t.Fatalf("%s is ready, or is not live", p.name)
	}
}

func (c *cluster) delete(ordinal int, signal syscall.Signal) {
	p := c.pods[ordinal]
	broker := p.broker
	p.end(signal)
	if signal == syscall.SIGTERM && !broker.ProcessState.Success() {
		c.t.Fatalf("%s has ended with %v", p.name, broker.ProcessState)
	}
	c.endpoints.Delete(p.name)
	c.names.Delete(c.domainName(p) + ".")
	delete(c.pods, ordinal)
	must(c.t, p.unmountRoot())
}

// roll replaces the outdated pods from the last to the first, and goes on only when each is ready. It returns how many there were.
func (c *cluster) roll(afterEach func()) (replaced int) {
	set := c.statefulSet().Spec
	for ordinal := set.Replicas - 1; ordinal >= 0; ordinal-- {
		if !reflect.DeepEqual(c.pods[ordinal].template, set.Template) {
			c.delete(ordinal, syscall.SIGTERM)
			c.create(ordinal)
			replaced++
		}
		c.awaitReady(ordinal)
		afterEach()
	}
	return replaced
}
