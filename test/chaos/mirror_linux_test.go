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
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

var mirrored = flag.Bool("mirror", false, "add a mirror once all brokers run this release, and check the history there too")

// disturbMirror comes between the group's faults. It adds the mirror when it can, and then strikes it now and then.
func (w *workload) disturbMirror(random *rand.Rand) {
	if !w.allCurrent.Load() {
		return
	}
	if w.mirror == nil {
		w.restore()
		w.awaitWhole()
		w.mirror = w.addMirror()
	}
	switch random.IntN(4) {
	case 0:
		w.mirror.end(syscall.SIGKILL)
		w.mirror.start()
	case 1:
		// This lasts until the group is healed.
		drop(w.nodes, []*node{w.mirror})
	}
}

// concludeAtBothSites stops the mirror once it has caught up, so that it has the backlog and the prepared branches that
// the clients have left. After the group's history is concluded, the group is lost and the same is done at the mirror.
func (w *workload) concludeAtBothSites() (atGroup, atMirror History) {
	stopped := time.Now()
	w.await("the mirror catches up", func() bool { return w.mirror.site().CompleteAt.After(stopped) })
	if missing := w.mirror.site().Missing; missing > 0 {
		w.t.Errorf("the mirror lacks %d messages", missing)
	}
	w.mirror.end(syscall.SIGTERM)
	operations, left := w.operations(), w.mover
	left.abandoned = slices.Clone(left.abandoned)
	atGroup = w.conclude()

	old, lastTerm := w.nodes, w.latest().Term
	for _, n := range old {
		n.end(syscall.SIGKILL)
	}
	w.nodes, w.history, w.mover = []*node{w.mirror}, History{Operations: operations}, left
	w.mirror.start()
	w.await("the mirror has opened its store", func() bool { return !w.mirror.site().CompleteAt.IsZero() })
	promote := command(w.t, w.current, "mirror", "promote", "--yes", "--http", w.mirror.address+":8161")
	promote.Env = append(os.Environ(), "GODWIT_ADMIN_PASSWORD="+password)
	finish(w.t, promote)
	atMirror = w.conclude()
	for i := len(operations); i < len(atMirror.Operations); i++ {
		atMirror.Operations[i].Term = lastTerm + 1
	}

	w.nodes = old
	w.heal()
	w.await("the old site stands down", func() bool { return w.logged("since the other site has been promoted") > 0 })
	w.t.Logf("%d connections of the mirror, %d messages there in the end", bytes.Count(w.mirror.log(), []byte("as it is the mirror")), len(atMirror.Final))
	return atGroup, atMirror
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
