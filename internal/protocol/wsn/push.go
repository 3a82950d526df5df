package wsn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/wsn/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

const (
	pushTimeout = 30 * time.Second
	// The pause after a failed push doubles each time.
	firstPause, longestPause = 100 * time.Millisecond, 30 * time.Second
	maxAnswerBytes           = 64 << 10
	// tokenHeader has Service.token.
	tokenHeader = "Godwit-Push"
)

// newClient returns one that goes only where it is told to: it follows no redirect, and knows no proxy.
func newClient(tlsOf func(host string) *tls.Config) *http.Client {
	// A dial goes on after its request has been given up, so it needs a limit of its own.
	dialer := &net.Dialer{Timeout: pushTimeout}
	return &http.Client{
		Timeout:       pushTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxAnswerBytes, DisableCompression: true,
			DialContext: dialer.DialContext,
			DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				host, _, _ := net.SplitHostPort(address) // The transport has joined them.
				return (&tls.Dialer{NetDialer: dialer, Config: tlsOf(host)}).DialContext(ctx, network, address)
			},
		},
	}
}

// pump passes a subscription's messages on, a batch at a time, until its link has to end.
func (r *resource) pump(t *queue.Turn, l *link) error {
	limit := maxBatch
	if r.subscription.Raw {
		limit = 1
	}
	for {
		batch, err := l.pull(t, limit, queue.Forever, func(d *delivery) (bool, error) { return r.wants(l, d) })
		switch {
		case err != nil || len(batch) == 0:
		case r.pullPoint != "":
			err = r.transfer(t, l, batch)
		default:
			err = r.push(t, l, batch)
		}
		if err != nil {
			return err
		}
	}
}

// wants applies the filters, and addresses a notification that passes them.
func (r *resource) wants(l *link, d *delivery) (bool, error) {
	// A pattern collects by the groups that its owner had at first.
	if !l.Connection.MayRead(d.Destination) {
		return false, nil
	}
	for _, filter := range r.filters {
		r.service.filtering <- struct{}{}
		matches, err := filter.Matches(d.Payload)
		<-r.service.filtering
		if !matches {
			return false, err
		}
	}
	d.Subscription, d.Topic = r.reference, wire.AppendTopic(nil, d.Destination, r.subscription.Dialect)
	return true, nil
}

// ready waits while the subscription is paused. It returns what may still be passed on.
func (r *resource) ready(t *queue.Turn, l *link, batch []delivery) ([]delivery, error) {
	for t.Finish(); ; {
		r.mu.Lock()
		paused, err := r.record.Paused, r.review()
		r.mu.Unlock()
		if err != nil {
			return nil, err
		} else if !paused {
			break
		}
		select {
		case <-r.changed:
		case <-l.Done():
			return nil, context.Cause(l)
		}
	}
	now := time.Now().UnixMilli()
	return slices.DeleteFunc(batch, func(d delivery) bool {
		switch {
		case d.Message.ExpiredAt(now):
			l.Consumer.Expire(t, queue.One(d.tag()))
		case !l.Connection.MayRead(d.Destination):
			l.acknowledge(t, d)
		default:
			return false
		}
		return true
	}), context.Cause(l)
}

// transfer moves a batch to the pull point's queue, in one change.
func (r *resource) transfer(t *queue.Turn, l *link, batch []delivery) error {
	batch, err := r.ready(t, l, batch)
	if err != nil || len(batch) == 0 {
		return err
	}
	point := r.service.find(r.pullPoint)
	if point == nil {
		return errDestroyed
	}
	contents := make([]message.Content, len(batch))
	for i, d := range batch {
		contents[i] = r.service.contentOf(d.Notification, point.queue, t.Now())
		contents[i].Persistent, contents[i].Expiration = d.Message.Persistent, d.Message.Expiration
	}
	return point.feed(t, l, contents, batch)
}

// push sends a batch until the consumer takes it. After a failure it goes a message at a time, so that one which the
// consumer refuses takes no other with it.
func (r *resource) push(t *queue.Turn, l *link, batch []delivery) error {
	options, err := r.service.admitting(r.subscription)
	if err != nil {
		return err
	}
	size := len(batch)
	for failures, pause := 0, firstPause; len(batch) > 0; {
		if batch, err = r.ready(t, l, batch); err != nil || len(batch) == 0 {
			return err
		}
		sent := batch[:min(size, len(batch))]
		err := r.post(l, sent)
		switch {
		case err == nil:
			l.acknowledge(t, sent...)
		case l.Err() != nil:
			return context.Cause(l)
		case len(sent) > 1:
			size = 1
			continue
		case failures == options.MaxRedeliveries:
			r.service.log.Warn("giving up on a push", "clientId", r.clientID, "message", sent[0].Message.ID, "reason", err)
			l.Consumer.Reject(t, queue.One(sent[0].tag()), "It could not be pushed: "+err.Error())
		default:
			failures++
			if failures == 1 {
				r.service.log.Warn("a push has failed, and will be tried again", "clientId", r.clientID, "reason", err)
			}
			select {
			case <-time.After(pause):
			case <-l.Done():
			}
			pause = min(2*pause, longestPause)
			continue
		}
		batch, failures, pause = batch[len(sent):], 0, firstPause
	}
	return nil
}

// post makes one attempt. Its error leaves out the address, whose query may hold a secret.
func (r *resource) post(ctx context.Context, batch []delivery) error {
	notifications := make([]wire.Notification, len(batch))
	for i, d := range batch {
		notifications[i] = d.Notification
	}
	s := r.subscription
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Consumer, nil)
	if err != nil {
		return errors.New("the consumer's address is invalid")
	}
	parts := s.Push(notifications...)
	for _, part := range parts {
		request.ContentLength += int64(len(part))
	}
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(new(net.Buffers(slices.Clone(parts)))), nil }
	request.Body, _ = request.GetBody() // It cannot fail.
	request.Header.Set("Content-Type", s.Version.ContentType())
	request.Header.Set(tokenHeader, r.service.token)
	if s.Version == wire.SOAP11 {
		request.Header["SOAPAction"] = []string{`""`}
	}
	response, err := r.service.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	} else if err != nil {
		return err
	}
	// The status says all. The rest is read only so that the connection can be used again.
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes)
	_ = response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the consumer answered with status %d", response.StatusCode)
	}
	return nil
}
