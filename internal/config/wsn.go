package config

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/godwit-mq/godwit/internal/protocol/wsn"
)

func wsnRules(o *wsn.Options) []rule {
	const largestRequest = 16 << 20
	var consumers []string
	return []rule{
		commaList("wsn.allowedConsumers", &consumers, "The only URLs that notifications may be pushed to, each with the paths below it.").then(func(*node) error {
			for i, text := range consumers {
				address, err := wsn.ParseAddress(text)
				if err == nil && strings.ContainsAny(text, "?*") {
					err = errors.New("it may have no query or wildcard")
				}
				if err != nil {
					return fmt.Errorf("address %d: %w", i+1, err)
				}
				o.Consumers = append(o.Consumers, address)
			}
			return nil
		}),
		size("wireFormat.maxFrameSize", &o.MaxRequestBytes, "The largest request, up to 16 MiB.").then(func(*node) error {
			if o.MaxRequestBytes == 0 || o.MaxRequestBytes > largestRequest {
				return errors.New("requests always have a limit; set it to 16 MiB or less")
			}
			return nil
		}),
		count("wsn.maxResources", &o.MaxResources, "How many subscriptions and pull points there may be, on all connectors together."),
		millis("wsn.maxLifetime", &o.MaxLifetime, "How far ahead a subscription's termination time may be; 0 is any time, or none."),
		between("wsn.maxRedeliveries", &o.MaxRedeliveries, -1, math.MaxInt32, "How often a failed push is tried again before its message is dead-lettered; -1 is for ever."),
		flag("wsn.retain", &o.Retain, "Makes each notification its topic's retained message, which GetCurrentMessage returns."),
	}
}
