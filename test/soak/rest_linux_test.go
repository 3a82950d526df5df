package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/godwit-mq/godwit/internal/destination"
)

type restLink struct {
	*session
	client http.Client
	from   destination.Name
}

func openREST(s *session) (link, error) {
	dial := func(context.Context, string, string) (net.Conn, error) {
		s.broker.up.RLock()
		defer s.broker.up.RUnlock()
		if s.broker.life != s.life {
			return nil, errors.New("the broker has restarted")
		}
		return s.dial()
	}
	return &restLink{session: s, client: http.Client{Transport: &http.Transport{DialContext: dial}}}, nil
}

// do returns the body of the answer, which must be a success.
func (l *restLink) do(method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(l.ctx, method, "http://admin:"+password+"@"+l.address+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "text/plain")
	response, err := l.client.Do(request)
	if err != nil {
		return nil, err
	}
	if body, err = io.ReadAll(response.Body); err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("the broker says %s: %s", response.Status, body)
	}
	return body, errors.Join(err, response.Body.Close())
}

func restPath(name destination.Name) string {
	return "/api/message?destination=" + url.QueryEscape(name.String())
}

func (l *restLink) send(parcels []parcel) error {
	for _, p := range parcels {
		path := fmt.Sprint(restPath(p.to), "&JMSTimeToLive=", p.lifetime.Milliseconds())
		if !p.persistent {
			path += "&JMSDeliveryMode=volatile"
		}
		if p.delay > 0 {
			path += fmt.Sprint("&AMQ_SCHEDULED_DELAY=", p.delay.Milliseconds())
		}
		if _, err := l.do(http.MethodPost, path, p.body); err != nil {
			return err
		}
	}
	return nil
}

func (l *restLink) subscribe(from destination.Name, _ int) error {
	l.from = from
	return nil
}

// receive never gives a request up, since the broker acknowledges whatever it has written.
func (l *restLink) receive(ctx context.Context) (delivery, error) {
	for ctx.Err() == nil {
		if body, err := l.do(http.MethodGet, restPath(l.from)+"&readTimeout=100", nil); err != nil || len(body) > 0 {
			return delivery{body: body}, err
		}
	}
	return delivery{}, ctx.Err()
}

func (*restLink) leave() error { return nil }
