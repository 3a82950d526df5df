package chaos

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

var mirrored = flag.Bool("mirror", false, "check a mirror that follows the group through the faults")

// The mirror meets faults of its own. In the end the whole group is lost, and the history is concluded at the mirror.
func TestAMirrorThatHasCaughtUpHasAllThatTheGroupConfirmed(t *testing.T) {
	if !*mirrored {
		t.Skip("this test needs -mirror")
	}
	binary := isolate(t)
	if binary == "" {
		return
	}
	w := newWorkload(newGroup(t, setup{current: binary, attributes: smallSegments, faultyDisks: true}))
	stop := w.start()
	w.restore()
	mirror := w.addMirror()
	random := rand.New(rand.NewPCG(*seed, 0))
	struck := w.strike(*seed, *faults, func(int) {
		switch random.IntN(4) {
		case 0:
			mirror.end(syscall.SIGKILL)
			mirror.start()
		case 1:
			// This lasts until the group is healed.
			drop(w.nodes, []*node{mirror})
		}
	})
	w.awaitWhole()
	stop()
	stopped := time.Now()
	w.await("the mirror catches up", func() bool { return mirror.site().CompleteAt.After(stopped) })
	if missing := mirror.site().Missing; missing > 0 {
		t.Errorf("the mirror lacks %d messages", missing)
	}
	old, lastTerm := w.nodes, w.latest().Term
	for _, n := range old {
		n.end(syscall.SIGKILL)
	}
	promote := command(t, binary, "mirror", "promote", "--yes", "--force", "--http", mirror.address+":8161")
	promote.Env = append(os.Environ(), "GODWIT_ADMIN_PASSWORD="+password)
	finish(t, promote)

	w.nodes = []*node{mirror}
	history := w.conclude()
	for i, o := range history.Operations {
		if o.Broker == mirror.address {
			history.Operations[i].Term = lastTerm + 1
		}
	}
	t.Logf("%v, %d connections of the mirror, %d messages in the end", struck, bytes.Count(mirror.log(), []byte("as it is the mirror")), len(history.Final))
	expectNone(t, history.Check())

	w.nodes = old
	w.heal()
	w.await("the old site stands down", func() bool { return w.logged("since the other site has been promoted") > 0 })
}

// addMirror starts one in the clients' namespace, and then restarts each replica as a part of its source.
func (w *workload) addMirror() *node {
	const address = "192.0.2.254"
	mirror := &node{host: host{t: w.t, address: address, holder: os.Getpid()}, binary: w.current, folder: filepath.Join(w.folder, "mirror")}
	var group []string
	for _, n := range w.nodes {
		group = append(group, n.address+":61620")
	}
	must(w.t, os.MkdirAll(mirror.folder, 0o700))
	must(w.t, os.WriteFile(mirror.path("activemq.xml"), fmt.Appendf(nil, `<broker><mirror role="mirror" otherSite=%q secret=%q/>
		<transportConnectors><transportConnector name="openwire" uri="tcp://%s:61616"/></transportConnectors></broker>`,
		strings.Join(group, ","), password, address), 0o600))
	mirror.start()
	for _, n := range w.nodes {
		config, err := os.ReadFile(n.path("activemq.xml"))
		must(w.t, err)
		paired := fmt.Appendf(nil, `<mirror role="source" otherSite="%s:61620" secret=%q/></broker>`, address, password)
		must(w.t, os.WriteFile(n.path("activemq.xml"), bytes.Replace(config, []byte("</broker>"), paired, 1), 0o600))
		n.end(syscall.SIGTERM)
		w.restore()
		w.awaitWhole()
	}
	return mirror
}

// site returns the zero status if the broker does not answer.
func (n *node) site() (status admin.Mirror) {
	response, err := web.Get("http://admin:" + password + "@" + n.address + ":8161/api/v1/mirror")
	if err != nil || errors.Join(json.NewDecoder(response.Body).Decode(&status), response.Body.Close()) != nil {
		return admin.Mirror{}
	}
	return status
}
