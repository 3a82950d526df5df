package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/store/replicated"
)

func loadAdapter(t *testing.T, brokerAttributes, adapter string) Result {
	return loadXML(t, fmt.Sprintf(`<broker %s><persistenceAdapter>%s</persistenceAdapter></broker>`, brokerAttributes, adapter))
}

func TestAReplicatedStoreKeepsItsFilesInItsDirectoryUnlessThatWasAnotherStores(t *testing.T) {
	for _, test := range []struct{ existing, want string }{
		{"", "store/godwit/journal"},
		{"store/lost+found", "store/godwit/journal"},
		{"store/godwit/journal", "store/godwit/journal"},
		{"store/db-1.log", "store.godwit/journal"},
		{"store.godwit/journal/checkpoint", "store.godwit/journal"},
	} {
		root := t.TempDir()
		if err := os.MkdirAll(filepath.Join(root, test.existing), 0o700); err != nil {
			t.Fatal(err)
		}
		store := accepted(t, loadAdapter(t, "", `<replicatedStore directory="`+filepath.Join(root, "store")+
			`" bind="tcp://0.0.0.0:1" hostname="B" peers="tcp://a:1, tcp://b:1,[::1]:2" secret="s"/>`)).Store
		expectEqual(t, store.Journal, filepath.Join(root, test.want))
		backend := store.Backend.(*server.Replicated)
		backend.Elsewhere = nil
		expectEqual(t, backend, &server.Replicated{Bind: "0.0.0.0:1", Hostname: "b", Peers: []string{"a:1", "b:1", "[::1]:2"}, Secret: "s"})
	}
}

func TestReplicatedLevelDBRunsOnTheReplicatedStore(t *testing.T) {
	result := loadAdapter(t, "", `<replicatedLevelDB directory="/data/leveldb" replicas="5" bind="tcp://0.0.0.0:0" hostname="a"
		zkAddress="z1:2181, z2:2181/root" zkPath="/activemq/stores" zkPassword="p" zkSessionTimeout="4s" weight="2" sync="local_disk"/>`)
	store := accepted(t, result).Store
	expectFindings(t, result.Ignored, `\d weight`, `\d sync`)
	expectEqual(t, store.Journal, filepath.FromSlash("/data/leveldb.godwit/journal"))
	expectEqual(t, store.Backend.(*server.Replicated).ZooKeeper, &replicated.ZooKeeper{
		Servers: []string{"z1:2181", "z2:2181"}, Path: "/root/activemq/stores.godwit", Password: "p", SessionTimeout: 4 * time.Second, Replicas: 5,
	})
}

func TestReplicationThatCannotWorkIsRefused(t *testing.T) {
	const secret = ` secret="hunter2"`
	for _, test := range []struct{ broker, adapter, want string }{
		{"", `replicatedStore bind="tcp://a:1" peers="tcp://a:1"`, "needs a secret"},
		{"", `replicatedStore bind="tcp://a:1"` + secret, "peers must list"},
		{"", `replicatedStore bind="tcp://a:1" peers="tcp://b:1,tcp://c:1"` + secret, "must include this broker"},
		{"", `replicatedStore bind="tcp://a:1" peers="tcp://a:1,tcp://A:1"` + secret, "of its own"},
		{"", `replicatedStore bind="tcp://a:0" peers="tcp://a:0"` + secret, "of its own"},
		{"", `replicatedStore peers="tcp://0.0.0.0:61619"` + secret, "of its own"},
		{"", `replicatedStore bind="tcp://a:1" peers="tcp://a:1,ssl://b:1"` + secret, "same scheme"},
		{"", `replicatedStore bind="tcp://a:1?x=hunter2" peers="tcp://a:1"` + secret, "has the form"},
		{"", `replicatedStore bind="tcp://a:1" peers="tcp://a:1,tcp://b:99999"` + secret, "has the form"},
		{"", `replicatedStore bind="ssl://a:1" peers="ssl://a:1"` + secret, "TLS needs a key"},
		{`deleteAllMessagesOnStartup="true"`, `replicatedStore bind="tcp://a:1" peers="tcp://a:1"` + secret, "cannot empty a group"},
		{"", `replicatedLevelDB hostname="tcp://a"`, "no scheme or port"},
		{"", `replicatedLevelDB zkAddress=""`, "names no server"},
		{"", `replicatedLevelDB zkSessionTimeout="soon"`, "not a time"},
	} {
		refusals := fmt.Sprint(loadAdapter(t, test.broker, "<"+test.adapter+"/>").Refused)
		if !strings.Contains(refusals, test.want) || strings.Contains(refusals, "hunter2") {
			t.Errorf("%s: %s", test.adapter, refusals)
		}
	}
}
