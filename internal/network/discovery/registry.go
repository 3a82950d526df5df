package discovery

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// serviceHeader holds the URL that is put into a registry, or deleted from it.
	serviceHeader = "Service"
	// A registry lists a connector for so many of the asker's periods after it was last put.
	periodsListed = 3
	// maxRegistered bounds the connectors of all groups.
	maxRegistered = 8 * MaxPeers
	// withdrawTimeout is how long a silent registry can hold up a broker that stops.
	withdrawTimeout = time.Second
)

// registryClient reads ActiveMQ's DiscoveryRegistryServlet, or a registry.
type registryClient struct{ Options }

func (c registryClient) Lookup(ctx context.Context) ([]string, error) {
	return request(ctx, http.MethodGet, fmt.Sprint(c.Registry, "?freshness=", periodsListed*c.KeepAlive.Milliseconds()), nil)
}

// register keeps a connector's URL in the Registry until the context ends.
func (o Options) register(ctx context.Context, connector string, log *slog.Logger) {
	defer o.startRegistry(ctx, log)()
	header := http.Header{serviceHeader: {connector}}
	log.Info("announcing the connector", "url", connector)
	persist(ctx, log, "cannot announce the connector", func() error {
		return repeat(ctx, o.KeepAlive, func() error {
			_, err := request(ctx, http.MethodPut, o.Registry, header)
			return err
		})
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	_, _ = request(ctx, http.MethodDelete, o.Registry, header) // If this fails, the entry grows stale.
}

// startRegistry serves one until the context ends, if ServeRegistry is set. As in ActiveMQ, it listens on all interfaces.
func (o Options) startRegistry(ctx context.Context, log *slog.Logger) (wait func()) {
	var serving sync.WaitGroup
	address, err := url.Parse(o.Registry)
	if err != nil || !o.ServeRegistry {
		return serving.Wait
	}
	open := func() (net.Listener, error) { return net.Listen("tcp", ":"+cmp.Or(address.Port(), "80")) }
	port, err := open() // So it is there for this broker's first request.
	serving.Go(func() {
		server := &http.Server{Handler: new(registry), ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, MaxHeaderBytes: datagramBytes}
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		persist(ctx, log, "cannot serve the registry", func() error {
			if port == nil {
				if port, err = open(); err != nil {
					return err
				}
			}
			defer func() { port = nil }()
			return server.Serve(port)
		})
	})
	return serving.Wait
}

// registry answers as ActiveMQ's DiscoveryRegistryServlet does. Each path is a group.
type registry struct {
	mu  sync.Mutex // guards put
	put map[registration]time.Time
}

type registration struct{ group, url string }

func (r *registry) ServeHTTP(w http.ResponseWriter, asked *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	connector, valid := clientURL(asked.Header.Get(serviceHeader))
	entry := registration{asked.URL.Path, connector}
	switch {
	case asked.Method == http.MethodGet:
		freshness, err := strconv.ParseUint(cmp.Or(asked.URL.Query().Get("freshness"), "30000"), 10, 32)
		if err != nil {
			http.Error(w, "freshness is a number of milliseconds", http.StatusBadRequest)
			return
		}
		_, _ = w.Write([]byte(r.list(entry.group, time.Duration(freshness)*time.Millisecond)))
	case asked.Method != http.MethodPut && asked.Method != http.MethodDelete:
		http.Error(w, "use GET, PUT or DELETE", http.StatusMethodNotAllowed)
	case !valid:
		http.Error(w, "the service header needs a URL such as tcp://HOST:PORT", http.StatusBadRequest)
	case asked.Method == http.MethodDelete:
		r.remove(entry)
	case !r.add(entry):
		http.Error(w, "the registry is full", http.StatusInsufficientStorage)
	}
}

func (r *registry) list(group string, freshness time.Duration) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines strings.Builder
	for entry, at := range r.put {
		if entry.group == group && time.Since(at) < freshness {
			lines.WriteString(entry.url + "\n")
		}
	}
	return lines.String()
}

// add reports whether there was room. Entries make way an hour after they were last put.
func (r *registry) add(entry registration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.put == nil {
		r.put = map[registration]time.Time{}
	}
	maps.DeleteFunc(r.put, func(_ registration, at time.Time) bool { return time.Since(at) > time.Hour })
	if _, known := r.put[entry]; !known && len(r.put) >= maxRegistered {
		return false
	}
	r.put[entry] = time.Now()
	return true
}

func (r *registry) remove(entry registration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.put, entry)
}
