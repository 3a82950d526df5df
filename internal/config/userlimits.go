package config

import (
	"errors"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/policy"
)

func (l *loader) userLimitsRule() rule {
	all := &l.Options.Broker.UserLimits
	return listOf("userLimits", element("userLimit", "The [limits](../guides/shares.md) of a user, or of a group's members together.", func(at *node) scope {
		l.later(at, func() error {
			// A plugin that was refused has its own finding.
			if l.Options.Broker.Security.Authenticator == nil && len(l.Refused) == 0 {
				return errors.New("nobody logs in, so it would limit nobody; add an authentication plugin")
			}
			return nil
		})
		var u policy.UserLimit
		rules := []rule{
			text("user", &u.User, "The user, or `*` for each user who has no entry of their own."),
			text("group", &u.Group, "The group, in place of a user."),
			count("maxConnections", &u.Connections, "How many it may have. Destinations count for whoever made them."),
			count("maxConsumers", &u.Consumers, likewise),
			count("maxDestinations", &u.Destinations, likewise),
			count("maxSendRate", &u.SendRate, "How many messages it may send in a second."),
		}
		return scope{rules: rules, finish: func() error {
			switch {
			case (u.User == "") == (u.Group == ""):
				return errors.New("it needs either a user or a group")
			case u.Group == policy.EachUser:
				return errors.New("only a user can be *; give each group its own entry")
			case slices.ContainsFunc(*all, func(other policy.UserLimit) bool { return other.User == u.User && other.Group == u.Group }):
				return errors.New("an earlier entry has the same user or group; put all its limits in one")
			}
			*all = append(*all, u)
			return nil
		}}
	}))
}
