// Package godwit runs a message broker inside a Go program or test.
//
// [Start] gives the broker that the godwit command runs: in memory, on a folder, or as an activemq.xml describes it.
// [Broker.Connect] reaches it without a socket, as ActiveMQ's vm:// does, and other clients reach it through the
// connectors that it is told to open.
//
// [Hooks] put your own code behind logins, rights and sends, and [Main] makes of them a program with godwit's commands.
//
// A destination is "name" or "queue://name" for a queue, and "topic://name" for a topic. Wildcards and composite names
// work as they do for any client.
//
// A broker handles no signals and leaves the settings of the runtime alone, so a process may have any number.
// All methods are safe for concurrent use.
package godwit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/hook"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/server"
)

// Causes of errors, for [errors.Is].
var (
	// ErrClosed says that the consumer, its connection or the broker has been closed, or that the broker stands by.
	ErrClosed = errors.New("closed")
	// ErrDenied says that the login failed, or that its user lacks a right.
	ErrDenied = security.ErrDenied
	// ErrLimit says that a limit refused the request.
	ErrLimit = failure.ErrLimit
	// ErrFinished says that the delivery was settled before, or that the transaction has ended.
	ErrFinished = errors.New("already finished")
)

// Options describe a broker. The zero value is one that keeps its messages in memory, opens no port and writes no file.
type Options struct {
	// Data is the folder that messages are kept in. With a Config it is ${activemq.data}.
	Data string
	// Config is the path of an activemq.xml.
	Config string
	// Defines set the placeholders of Config.
	Defines map[string]string
	// Listen has the URIs of connectors, such as "auto://127.0.0.1:0" for every protocol on a free port. Unless it is
	// nil, it takes the place of the connectors and the HTTP port of Config.
	Listen []string
	// Logger gets the broker's log, which is otherwise discarded.
	Logger *slog.Logger
	// Hooks are the program's own checks of logins, rights and messages.
	Hooks Hooks
}

// Broker is a running broker.
type Broker struct {
	server *server.Server
	urls   []string
	stop   context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
}

// Start returns a broker that is ready for clients. If the configuration names a store that brokers share, it waits to
// become the master. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Broker, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	hooks := options.Hooks.prepare()
	load := func() (server.Options, error) { return options.load(hooks) }
	loaded, err := load()
	if err != nil {
		return nil, err
	}
	started, err := server.Start(ctx, loaded, options.Logger)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	b := &Broker{server: started, urls: started.URLs(), stop: stop, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		b.err = started.Run(life, load)
	}()
	return b, nil
}

func (o Options) load(hooks *hook.Hooks) (server.Options, error) {
	loaded := config.Load(config.Source{File: o.Config, Data: o.Data, Defines: o.Defines, WithoutActiveMQVariables: true, Hooks: hooks})
	connectors := config.Connectors(o.Listen)
	if o.Config == "" || o.Listen != nil {
		loaded.Options.Connectors, loaded.Options.HTTP = connectors.Options.Connectors, server.HTTP{}
	}
	if o.Config == "" && o.Data == "" {
		loaded.Options.Store, loaded.Options.DataDirectory = server.Store{Memory: true}, ""
	}
	for _, finding := range slices.Concat(loaded.Ignored, connectors.Ignored) {
		o.Logger.Info("ignoring a setting", "at", finding.Place(), "setting", finding.Setting, "reason", finding.Text)
	}
	var problems []error
	for _, finding := range slices.Concat(loaded.Refused, connectors.Refused) {
		problems = append(problems, fmt.Errorf("%s: %s: %s", finding.Place(), finding.Setting, finding.Text))
	}
	return loaded.Options, errors.Join(problems...)
}

// URLs returns where the connectors began to listen, in their order, such as "auto://127.0.0.1:40123".
func (b *Broker) URLs() []string { return slices.Clone(b.urls) }

// Backup writes a consistent copy of the stored messages, which "godwit restore" reads. The broker goes on serving.
func (b *Broker) Backup(ctx context.Context, to io.Writer) error { return b.server.Backup(ctx, to) }

// Done is closed when the broker has stopped, which without Close happens only if its store fails.
func (b *Broker) Done() <-chan struct{} { return b.done }

// Close ends all connections and stops the broker. It returns the error that stopped the store, if one did.
func (b *Broker) Close() error {
	b.stop()
	<-b.done
	return b.err
}
