package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/store/mirror"
	"github.com/godwit-mq/godwit/internal/store/replicated"
)

func (l *loader) mirrorRule() rule {
	return element("mirror", "Keeps a copy at [a second site](../guides/mirror.md).", func(at *node) scope {
		m := new(server.Mirror)
		bind := "tcp://0.0.0.0:61620"
		var role string
		var others []string
		return scope{rules: []rule{
			choice("role", &role, []string{string(mirror.Source), string(mirror.Mirror)},
				"What this site is at first. After that, its store has its role. Required."),
			text("bind", &bind, "Where the other site connects."),
			commaList("otherSite", &others, "That address of each broker at the other site. Required."),
			text("secret", &m.Secret, "What the sites prove themselves with. The same at both, long and random. Required."),
			flag("startAlone", &m.StartAlone, "Lets a source start while the other site does not answer, at the risk that both serve."),
		}, finish: func() (err error) {
			if role == "" || len(others) == 0 || m.Secret == "" {
				return errors.New("it needs a role, the otherSite and a secret")
			}
			m.FirstRole = mirror.Role(role)
			if m.Bind, err = siteAddress(bind); err != nil {
				return fmt.Errorf("bind: %w", err)
			}
			for _, other := range others {
				address, err := siteAddress(other)
				if err != nil {
					return fmt.Errorf("otherSite: %w", err)
				}
				if isEverywhere(address) || address == m.Bind {
					return errors.New("otherSite needs the addresses at which the other site's brokers can be reached")
				}
				m.OtherSite = append(m.OtherSite, address)
			}
			l.Options.Mirror = m
			l.later(at, l.checkMirroredStore)
			return nil
		}}
	})
}

func siteAddress(text string) (string, error) {
	address, secure, err := replicated.ParseAddress(text)
	if err != nil || secure || strings.HasSuffix(address, ":0") {
		return "", errors.New("write it as tcp://host:61620; the link is always encrypted")
	}
	return address, nil
}

func (l *loader) checkMirroredStore() error {
	switch {
	case l.Options.Store.Memory:
		return errors.New("this broker keeps its messages in memory, so it has no store to mirror")
	case l.Options.Store.Wipe:
		return errors.New("deleteAllMessagesOnStartup would delete the site's role with them; remove it")
	}
	return nil
}
