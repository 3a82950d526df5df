package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/store/replicated"
)

// replication gathers the settings of a replicated store.
type replication struct {
	*storage
	at      *node
	backend *server.Replicated
	bind    string
}

func (s *storage) replicatedRules() []rule {
	newReplication := func(at *node) *replication {
		return &replication{storage: s, at: at, backend: new(server.Replicated), bind: "tcp://0.0.0.0:61619"}
	}
	return []rule{
		element("replicatedStore", "[Replicates](../guides/replication.md) the journal on three or five brokers.",
			func(at *node) scope { return newReplication(at).storeScope() }),
		element("replicatedLevelDB", "The replicated store, with ZooKeeper only to find the brokers.",
			func(at *node) scope { return newReplication(at).levelDBScope() }),
	}
}

func (r *replication) commonRules() []rule {
	return []rule{
		text("bind", &r.bind, "Where the other replicas connect. With `ssl://`, they also check each other's certificates against `sslContext`."),
		text("hostname", &r.backend.Hostname, "The host by which the others know this broker, if it is not the one in `bind`."),
		text("previousSecret", &r.backend.PreviousSecret, "Is accepted too, while the [secret is changed](../guides/replication.md#changing-the-secret) one broker at a time."),
		size("journalMaxFileLength logSize", &r.Options.Store.SegmentBytes, "The size of a journal file.").withDefault("64 MiB"),
	}
}

func (r *replication) storeScope() scope {
	var peers []string
	return scope{rules: append(r.commonRules(),
		folder("directory", &r.adapter, "Holds this broker's copy, on a disk of its own."),
		commaList("peers", &peers, "The addresses of the brokers that bootstrap the group, this one among them. Required."),
		text("secret", &r.backend.Secret, "What the replicas prove themselves with. The same on all, long and random. Required."),
	), finish: func() error {
		if r.backend.Secret == "" {
			return errors.New("it needs a secret, which is the same on all replicas")
		}
		if err := r.finish(); err != nil {
			return err
		}
		r.later(r.at, r.moveIn)
		return r.setPeers(peers)
	}}
}

func (r *replication) setPeers(peers []string) error {
	b := r.backend
	for _, peer := range peers {
		address, secure, err := replicated.ParseAddress(peer)
		switch {
		case err != nil:
			return fmt.Errorf("peers: %w", err)
		case secure != b.Secure:
			return errors.New("bind and all peers must have the same scheme")
		case strings.HasSuffix(address, ":0") || isEverywhere(address) || slices.Contains(b.Peers, address):
			return errors.New("each of the peers needs an address of its own, which the others can connect to")
		}
		b.Peers = append(b.Peers, address)
	}
	host, port, _ := net.SplitHostPort(b.Bind)
	switch own := net.JoinHostPort(cmp.Or(b.Hostname, host), port); {
	case len(peers) == 0 || len(peers) > replicated.MaxMembers:
		return fmt.Errorf("peers must list from 1 to %d brokers, usually 3 or 5", replicated.MaxMembers)
	case !isEverywhere(own) && !slices.Contains(b.Peers, own):
		return errors.New("peers must include this broker, as bind or hostname names it")
	}
	return nil
}

// isEverywhere reports whether an address stands for all of a machine's interfaces.
func isEverywhere(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return net.ParseIP(host).IsUnspecified()
}

func (r *replication) levelDBScope() scope {
	z := &replicated.ZooKeeper{Path: "/default", SessionTimeout: 2 * time.Second, Replicas: 3}
	servers := "127.0.0.1:2181"
	return scope{rules: append(r.commonRules(),
		r.directoryRule(),
		between("replicas", &z.Replicas, 1, replicated.MaxMembers, "How many brokers the group has. All must run when it is bootstrapped."),
		text("securityToken", &r.backend.Secret,
			"What the replicas prove themselves with. Without it, they accept those that are registered in ZooKeeper."),
		text("zkAddress", &servers, "ZooKeeper's servers, separated by commas."),
		text("zkPath", &z.Path, "The brokers register under this path with `.godwit` added."),
		text("zkPassword", &z.Password, "Keeps other clients of ZooKeeper out of that path."),
		value("zkSessionTimeout zkSessionTmeout", &z.SessionTimeout, "time, such as `2s`", parseSessionTimeout,
			"How soon ZooKeeper forgets a broker. It has no bearing on failover."),
		ignored("sync", "every confirmed write is synced on a majority"),
		ignored("weight", "any replica that has all confirmed messages can become the leader"),
		ignored("container connectUrl", "only Fabric8 reads it"),
		ignored("useLock failIfLocked lockKeepAlivePeriod", "each replica locks its own directory"),
		ignored("indexFactory indexMaxOpenFiles indexBlockRestartInterval indexWriteBufferSize indexBlockSize indexCacheSize "+
			"indexCompression logCompression paranoidChecks verifyChecksums flushDelay asyncBufferSize readThreads "+
			"autoCompactionRatio monitorStats", noTuning),
	), finish: func() error {
		hosts, root, _ := strings.Cut(servers, "/")
		z.Servers = strings.Fields(strings.ReplaceAll(hosts, ",", " "))
		z.Path, r.backend.ZooKeeper = path.Join("/", root, z.Path)+".godwit", z
		switch err := r.finish(); {
		case err != nil:
			return err
		case len(z.Servers) == 0:
			return errors.New("zkAddress names no server")
		case r.backend.Secure && r.backend.Secret == "":
			return errors.New("ssl:// needs a securityToken too")
		}
		return nil
	}}
}

// parseSessionTimeout reads a number with ms, s or m after it, or bare milliseconds.
func parseSessionTimeout(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if _, err := strconv.Atoi(text); err == nil {
		text += "ms"
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < time.Millisecond || timeout > 24*time.Hour {
		return 0, errors.New("it is not a time of up to a day, such as 2s or 500ms")
	}
	return timeout, nil
}

// finish settles what both elements have in common.
func (r *replication) finish() (err error) {
	b, store := r.backend, &r.Options.Store
	if b.Bind, b.Secure, err = replicated.ParseAddress(r.bind); err != nil {
		return fmt.Errorf("bind: %w", err)
	}
	if b.PreviousSecret != "" && b.Secret == "" {
		return errors.New("previousSecret needs a securityToken too")
	}
	if b.Hostname = strings.ToLower(strings.TrimSpace(b.Hostname)); b.Hostname != "" {
		if _, _, err := replicated.ParseAddress(net.JoinHostPort(b.Hostname, "1")); err != nil {
			return errors.New("hostname is the name or address of a host, with no scheme or port")
		}
	}
	store.Backend = b
	r.later(r.at, func() error {
		if store.Memory {
			return nil
		} else if store.Wipe {
			return errors.New("deleteAllMessagesOnStartup cannot empty a group of replicas; remove it, or stop all and empty their directories")
		}
		data, own := r.Options.DataDirectory, r.brokerFolder()
		for _, home := range []string{filepath.Join(own, "godwit"), filepath.Join(data, "godwit"), filepath.Join(data, "kahadb.godwit")} {
			b.Elsewhere = append(b.Elsewhere, filepath.Join(home, "journal"))
		}
		for _, folder := range []string{filepath.Join(data, "kahadb"), filepath.Join(own, "KahaDB")} {
			if !slices.Contains(store.Foreign, folder) {
				store.Foreign = append(store.Foreign, folder)
			}
		}
		return nil
	})
	if b.Secure {
		return r.checkTLS(r.at, &server.Connector{Secure: true, TLS: server.PeerPolicy})
	}
	return nil
}

// moveIn keeps the files within the directory, unless it was that of another store, whose journal is beside it.
func (r *replication) moveIn() error {
	store := &r.Options.Store
	if store.Memory || r.adapter == "" {
		return nil
	}
	home := filepath.Join(r.adapter, "godwit")
	entries, _ := os.ReadDir(r.adapter) // Opening the journal says what is wrong with the folder.
	beside, _ := os.ReadDir(store.Journal)
	movedIn := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "godwit" })
	foreign := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != "lost+found" && e.Name()[0] != '.' })
	if movedIn || !foreign && len(beside) == 0 {
		r.backend.Elsewhere = append(r.backend.Elsewhere, store.Journal)
		if store.Journal, store.Volume = filepath.Join(home, "journal"), ""; r.temporary == "" {
			store.Spool = filepath.Join(home, "spool")
		}
	}
	return nil
}
