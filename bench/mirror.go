package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/network/networktest"
	"github.com/godwit-mq/godwit/internal/store/mirror"
	"github.com/godwit-mq/godwit/internal/web/access"
)

const (
	// mirroredRate is the messages a second that the source is sent, and siteDelay what the link adds in each direction.
	mirroredRate = 10_000
	siteDelay    = 40 * time.Millisecond
	// lagPeriod is no divisor of the time between the source's sends, so the samples fall all over that time.
	lagPeriod = 23 * time.Millisecond
)

var mirrorWorkload = workload{
	name: "mirror", alone: mirrored, protocols: []protocol{stomp, httpAPI}, godwitOnly: true,
	figures: []figure{
		{name: "rate", table: rateTable, title: "Paced persistent sends, with a mirror 40 ms away"},
		{name: "median", table: costTable, title: "A mirror's lag, median (ms)"},
		{name: "worst", table: costTable, title: "A mirror's lag, worst (ms)", ceiling: 1000},
	},
}

// site is a broker's <mirror> element.
type site struct {
	Role        mirror.Role
	Bind, Other string
}

// mirrored starts a mirror, and then the turn's broker as its source. Each reaches the other through a slow link.
func mirrored(t *turn, record func(figure int, sample float64)) (err error) {
	free, err := freeAddresses([]protocol{protocol(mirror.Source), protocol(mirror.Mirror)})
	if err != nil {
		return err
	}
	links := map[mirror.Role]string{}
	for role, address := range free {
		link, failure := networktest.NewProxy(siteDelay)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, link.Close()) }()
		link.Switch(address)
		links[mirror.Role(role)] = link.URL()
	}
	source, far := new(*t.broker), new(*t.broker)
	source.site = site{mirror.Source, free[protocol(mirror.Source)], links[mirror.Mirror]}
	far.site = site{mirror.Mirror, free[protocol(mirror.Mirror)], links[mirror.Source]}
	far.logPath = strings.TrimSuffix(source.logPath, ".log") + "-far.log"
	return withAll([]*broker{far, source}, func() error {
		return t.warmedRuns(record, func() ([]float64, error) { return lagUnderLoad(t, source, far) })
	})
}

// lagUnderLoad returns the messages a second that went through the source, and the mirror's median and worst lag meanwhile.
func lagUnderLoad(t *turn, source, far *broker) ([]float64, error) {
	ctx, cancel := context.WithTimeout(source.ctx, t.duration+patience)
	defer cancel()
	if _, err := far.lag(ctx); err != nil {
		return nil, err
	}
	load := stream{from: stompClient, to: stompClient, durable: true}
	opened, err := load.open(ctx, source, source, target{entrant: source.entrant, name: t.current.name, durable: true})
	if err != nil {
		return nil, err
	}
	began := time.Now()
	opened.out = paced(opened.out, mirroredRate, 1)
	var lags samples
	var watching errgroup.Group
	watching.Go(func() error {
		for ; len(lags) == 0 || time.Since(began) < t.duration; time.Sleep(lagPeriod) {
			lag, err := far.lag(ctx)
			if err != nil {
				return err
			}
			lags = append(lags, lag)
		}
		return nil
	})
	messages, err := load.move(ctx, cancel, t, []pair{opened}, t.duration)
	seconds := time.Since(began).Seconds()
	if err = errors.Join(err, watching.Wait()); err != nil {
		return nil, err
	}
	return []float64{float64(messages) / seconds, lags.median(), lags.quantile(1)}, opened.in.finish()
}

// lag returns a mirror's, in milliseconds. It waits for the first copy.
func (b *broker) lag(ctx context.Context) (float64, error) {
	secret, err := os.ReadFile(access.PasswordFile(filepath.Join(b.home, "data")))
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+b.addresses[httpAPI]+"/api/v1/mirror", nil)
	if err != nil {
		return 0, err
	}
	request.SetBasicAuth("admin", strings.TrimSpace(string(secret)))
	for ; ; time.Sleep(lagPeriod) {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, err
		}
		var status admin.Mirror
		switch err := errors.Join(json.NewDecoder(response.Body).Decode(&status), response.Body.Close()); {
		case response.StatusCode != http.StatusOK:
			return 0, fmt.Errorf("the mirror answers %s", response.Status)
		case err != nil:
			return 0, err
		case status.LagSeconds != nil:
			return *status.LagSeconds * 1000, nil
		}
	}
}
