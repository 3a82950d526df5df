package tunnel

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestOnlyTheAnswerToALoginAdmitsAClient(t *testing.T) {
	asked := wire.Base{ResponseRequired: true}
	login, granted := &wire.ConnectionInfo{Base: asked}, new(wire.Response)
	for name, c := range map[string]struct {
		sent, answers []wire.Command
		want          bool
	}{
		"a login":               {[]wire.Command{new(wire.ConnectionControl), login}, []wire.Command{new(wire.BrokerInfo), granted}, true},
		"a refused login":       {[]wire.Command{login}, []wire.Command{new(wire.ExceptionResponse), granted}, false},
		"another request first": {[]wire.Command{&wire.ConnectionControl{Base: asked}, login}, []wire.Command{granted}, false},
	} {
		var watch loginWatch
		var admitted bool
		for _, command := range c.sent {
			watch.sent(frameOf(command))
		}
		for _, command := range c.answers {
			admitted = watch.admits(frameOf(command)) || admitted
		}
		if admitted != c.want {
			t.Errorf("%s: admitted is %t", name, admitted)
		}
	}
}

// obliging is a broker that takes every request.
type obliging struct{}

func (obliging) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// A failover client repeats its unanswered sends right behind its login.
func TestALargeFrameWaitsForTheAnswerToTheLoginBeforeIt(t *testing.T) {
	login := frameOf(&wire.ConnectionInfo{Base: wire.Base{ResponseRequired: true}})
	long := strings.Repeat("x", strangerBytes*3/4)
	large := frameOf(&wire.BrokerInfo{Name: long, URL: long})
	ends := map[string]func() (*loginWatch, func() error){
		"dialled": func() (*loginWatch, func() error) {
			c := &dialled{Dialer: Dialer{URL: new(url.URL), MaxFrameBytes: 1 << 20, ForClient: true}, client: http.Client{Transport: obliging{}}}
			c.ctx, c.end = context.WithCancelCause(context.Background())
			return &c.login, func() error {
				_, err := c.Write(slices.Concat(carrier.Greeting(wire.NewestVersion), login, large))
				return err
			}
		},
		"accepted": func() (*loginWatch, func() error) {
			r := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(testkit.Must(wire.AppendXML(nil, large[wire.PrefixBytes:]))))
			c := newTunnel(&Options{MaxFrameBytes: 1 << 20}, nil, r)
			carrier.NewPort[string, *tunnel]().Add("a", c)
			return &c.login, func() error {
				c.login.sent(login)
				_, err := c.readCommand(r.Body, r)
				return err
			}
		},
	}
	for name, open := range ends {
		for answer, want := range map[wire.Command]error{new(wire.Response): nil, new(wire.ExceptionResponse): wire.ErrTooLarge, new(wire.KeepAliveInfo): wire.ErrTooLarge} {
			synctest.Test(t, func(t *testing.T) {
				watch, send := open()
				outcome := make(chan error)
				go func() { outcome <- send() }()
				synctest.Wait()
				watch.admits(frameOf(answer))
				if err := <-outcome; !errors.Is(err, want) {
					t.Errorf("%s, with %T: got %v", name, answer, err)
				}
			})
		}
	}
}
