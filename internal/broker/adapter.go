package broker

import (
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// UsualPrefetch is for a consumer whose client names none. A policy may replace it when the consumer is opened.
func UsualPrefetch(consumer info.Consumer) int32 { return ClientPrefetch.of(consumer) }

// Resume goes on with dispatch after the consumer's sink alone was congested. Any goroutine may call it.
func (c *Consumer) Resume(t *queue.Turn) { c.queue.Resume(t) }

// Limits returns the limits in force, by which a protocol scales the memory that it holds itself.
func (b *Broker) Limits() Limits { return b.rules.Load().Limits }

// ChecksLogins reports whether there is an authentication plugin.
func (b *Broker) ChecksLogins() bool { return b.rules.Load().Security.Authenticator != nil }

// IsOpen reports whether a client that shows no name, password or certificate is let in. It may block.
func (b *Broker) IsOpen(overTLS bool) bool {
	authenticator := b.rules.Load().Security.Authenticator
	if authenticator == nil {
		return true
	}
	_, err := authenticator.Authenticate(security.Credentials{TLS: overTLS})
	return err == nil
}
