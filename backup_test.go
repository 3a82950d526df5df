package godwit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/godwit-mq/godwit"
	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/store/backup"
)

func (c client) backUp(to io.Writer) {
	c.t.Helper()
	must(c.t, c.broker.Backup(c.t.Context(), to))
}

// restore checks the stream, and then fills a store from the reader.
func restore(t *testing.T, into godwit.Options, stream []byte, from io.Reader) (backup.Summary, error) {
	t.Helper()
	summary, err := backup.Verify(t.Context(), bytes.NewReader(stream), nil)
	must(t, err)
	options := config.Load(config.Source{File: into.Config, Data: into.Data, Defines: into.Defines}).Options
	return summary, server.Restore(t.Context(), options, from, summary, nil, slog.New(slog.DiscardHandler))
}

// moveAtRandom takes a message and sends it to one of the queues, in one transaction, until the context ends.
func moveAtRandom(ctx context.Context, c client, from *godwit.Consumer, random *rand.Rand, moved chan<- bool) error {
	for {
		d, err := from.Receive(ctx)
		if err != nil {
			return err
		}
		tx, err := c.Begin()
		if err != nil {
			return err
		}
		d.Priority = new(random.IntN(10))
		if err := errors.Join(tx.Ack(d), tx.Send(ctx, fmt.Sprint("q.", random.IntN(4)), d.Message), tx.Commit(ctx)); err != nil {
			return err
		}
		select {
		case moved <- true:
		default:
		}
	}
}

// paced is a reader of a backup that lets messages move before each write.
type paced struct {
	bytes.Buffer
	moved <-chan bool
}

func (p *paced) Write(data []byte) (int, error) {
	for range 40 {
		<-p.moved
	}
	return p.Buffer.Write(data)
}

func TestBackupHasEachMessageOnceWhileTransactionsMoveThem(t *testing.T) {
	const messages = 120
	for seed, options := range []godwit.Options{{}, {Data: t.TempDir()}} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := connect(t, start(t, options), godwit.Login{})
			filling := c.begin()
			for i := range messages {
				must(t, filling.Send(t.Context(), fmt.Sprint("q.", i%4), godwit.Message{Body: bytes.Repeat([]byte{byte(i)}, 20<<10)}))
			}
			must(t, filling.Commit(t.Context()))

			ctx, stop := context.WithCancel(t.Context())
			var movers sync.WaitGroup
			moved := make(chan bool)
			for i := range 4 {
				from := c.subscribe(fmt.Sprint("q.", i), godwit.ConsumerOptions{Prefetch: 2})
				random := rand.New(rand.NewPCG(uint64(seed), uint64(i)))
				movers.Go(func() { wantError(t, moveAtRandom(ctx, c, from, random, moved), context.Canceled) })
			}
			streams := []*paced{{moved: moved}, {moved: moved}}
			for _, stream := range streams {
				c.backUp(stream)
			}
			stop()
			movers.Wait()

			for _, stream := range streams {
				into := godwit.Options{Data: t.TempDir()}
				summary, err := restore(t, into, stream.Bytes(), bytes.NewReader(stream.Bytes()))
				if must(t, err); summary.Messages != messages {
					t.Fatalf("the backup has %d messages", summary.Messages)
				}
				c := connect(t, start(t, into), godwit.Login{})
				all, found := c.subscribe("q.*", godwit.ConsumerOptions{AutoAck: true}), map[byte]bool{}
				for range messages {
					found[c.receive(all).Body.([]byte)[0]] = true
				}
				if len(found) != messages {
					t.Errorf("restored %d distinct messages", len(found))
				}
			}
		})
	}
}

func TestNoBrokerStartsOnHalfARestoreWhichCanBeFinished(t *testing.T) {
	inBubble(t, godwit.Options{}, func(t *testing.T, c client) {
		durable := godwit.ConsumerOptions{Durable: "d"}
		must(t, c.subscribe("topic://t", durable).Close())
		large := make([]byte, 3<<20)
		c.send("topic://t", large, large, "last")
		must(t, c.Send(t.Context(), "q", godwit.Message{Body: "scheduled", Properties: map[string]any{"AMQ_SCHEDULED_DELAY": 90_000}}))
		var stream bytes.Buffer
		c.backUp(&stream)

		options := godwit.Options{Data: t.TempDir()}
		failing := io.MultiReader(bytes.NewReader(stream.Bytes()[:stream.Len()-1]), iotest.ErrReader(io.ErrNoProgress))
		_, err := restore(t, options, stream.Bytes(), failing)
		wantError(t, err, io.ErrNoProgress)
		_, err = godwit.Start(t.Context(), options)
		wantError(t, err, backup.ErrUnfinished)
		_, err = restore(t, options, stream.Bytes(), bytes.NewReader(stream.Bytes()))
		must(t, err)

		c = connect(t, start(t, options), godwit.Login{ClientID: "test"})
		subscription, queue := c.subscribe("topic://t", durable), c.subscribe("q", godwit.ConsumerOptions{})
		for range 2 {
			if got := c.receive(subscription).Body.([]byte); !bytes.Equal(got, large) {
				t.Errorf("got %d bytes", len(got))
			}
		}
		c.expect(subscription, "last", 0)
		c.expectNothing(queue)
		c.expect(queue, "scheduled", 0)
	})
}

func TestGroupOfReplicasIsFoundedOnARestore(t *testing.T) {
	c := connect(t, start(t, godwit.Options{}), godwit.Login{})
	c.send("q", "kept")
	var stream bytes.Buffer
	c.backUp(&stream)

	file := filepath.Join(t.TempDir(), "activemq.xml")
	must(t, os.WriteFile(file, []byte(`<broker><persistenceAdapter>
		<replicatedStore bind="${bind}" peers="${peers}" secret="secret"/></persistenceAdapter></broker>`), 0o600))
	peers, ports := make([]string, 3), make([]net.Listener, 3)
	for i := range peers {
		port, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		peers[i], ports[i] = "tcp://"+port.Addr().String(), port
	}
	var replicas []godwit.Options
	for _, peer := range peers {
		replicas = append(replicas, godwit.Options{Config: file, Data: t.TempDir(), Defines: map[string]string{"bind": peer, "peers": strings.Join(peers, ",")}})
	}
	_, err := restore(t, replicas[1], stream.Bytes(), bytes.NewReader(stream.Bytes()))
	must(t, err)

	ctx, stop := context.WithCancel(c.soon())
	var standbys sync.WaitGroup
	defer standbys.Wait()
	defer stop()
	leaders := make(chan *godwit.Broker, len(replicas))
	for i, replica := range replicas {
		must(t, ports[i].Close())
		standbys.Go(func() {
			b, err := godwit.Start(ctx, replica)
			if leaders <- b; err != nil {
				wantError(t, err, context.Canceled)
				return
			}
			<-ctx.Done()
			t.Log("Close:", b.Close())
		})
	}
	leader := <-leaders
	if leader == nil {
		t.FailNow()
	}
	c = connect(t, leader, godwit.Login{})
	c.expect(c.subscribe("q", godwit.ConsumerOptions{}), "kept", 0)
	stream.Reset()
	c.backUp(&stream)
	if summary, err := restore(t, replicas[0], stream.Bytes(), bytes.NewReader(stream.Bytes())); err == nil || summary.Messages != 1 {
		t.Errorf("a backup of %d messages was restored into a replica with the error %v", summary.Messages, err)
	}
}
