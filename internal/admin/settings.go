package admin

import (
	"cmp"
	"encoding/json"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
)

// The changes in this file last until the next reload, restart or change of master. They need the administrator's role
// even for one destination, as the limits are there to protect the others.

// LimitsChange has new limits for the whole broker. What is left out stays, and 0 is no limit.
type LimitsChange struct {
	MemoryBytes    *int64 `json:"memoryBytes,omitempty"`
	StoreBytes     *int64 `json:"storeBytes,omitempty"`
	TempBytes      *int64 `json:"tempBytes,omitempty"`
	MaxUncommitted *int   `json:"maxUncommitted,omitempty"`
}

// ChangeLimits lets senders go on that the former limits held up.
func (a *Admin) ChangeLimits(c LimitsChange) error {
	apply := func(s *policy.Settings) {
		set(&s.Limits.MemoryBytes, c.MemoryBytes)
		set(&s.Limits.StoreBytes, c.StoreBytes)
		set(&s.Limits.TempBytes, c.TempBytes)
		set(&s.MaxUncommitted, c.MaxUncommitted)
		if a.controls.InMemory {
			s.Limits.StoreBytes = s.Limits.MemoryBytes
		}
	}
	return a.change("change limits", a.Name(), role(Administrator), func(b *core.Core) error {
		err := cmp.Or(atLeast("the memory limit", c.MemoryBytes, 0), atLeast("the store limit", c.StoreBytes, 0),
			atLeast("the temp limit", c.TempBytes, 0), atLeast("maxUncommittedCount", c.MaxUncommitted, 0))
		if err != nil {
			return err
		}
		if a.controls.InMemory && c.StoreBytes != nil {
			return fail(ErrConflict, "this broker keeps its messages in memory, so the memory limit is also the store's")
		}
		wanted := b.Rules().Settings
		apply(&wanted)
		if check := a.controls.CheckLimits; check != nil {
			if err := check(wanted.Limits); err != nil {
				return err
			}
		}
		return b.Amend(apply)
	}, "settings", inJSON(c))
}

// PolicyChange has settings for one destination, over those of its policy. What is left out stays.
type PolicyChange struct {
	MemoryBytes       *int64 `json:"memoryLimitBytes,omitempty" doc:"With 0, only the broker's limit applies."`
	FlowControl       *bool  `json:"flowControl,omitempty"`
	AlwaysRetroactive *bool  `json:"alwaysRetroactive,omitempty"`
	DeadLetters       *bool  `json:"deadLetters,omitempty"`
}

// ChangePolicy adjusts a destination that exists.
func (a *Admin) ChangePolicy(name destination.Name, c PolicyChange) error {
	return a.change("change policy", name.String(), role(Administrator), func(b *core.Core) error {
		d, err := b.Inspect.Destination(name)
		if err := cmp.Or(err, atLeast("the memory limit", c.MemoryBytes, 0)); err != nil {
			return err
		}
		return b.Amend(func(s *policy.Settings) { s.Adjust(d.Name, policy.Adjustment(c)) })
	}, "settings", inJSON(c))
}

// IgnoreSetting notes that an operator has changed a setting of ActiveMQ's that has no meaning in Godwit.
func (a *Admin) IgnoreSetting(target, setting string) error {
	return a.change("ignore setting", target, role(Administrator), func(*core.Core) error { return nil },
		"setting", setting, "because", "it tunes a mechanism that Godwit does not have")
}

// set changes a setting, unless there is no new value.
func set[T any](setting, value *T) {
	if value != nil {
		*setting = *value
	}
}

// atLeast accepts nil.
func atLeast[T int | int32 | int64](name string, value *T, least T) error {
	if value != nil && *value < least {
		return fail(ErrInvalid, "%s must be %d or more", name, least)
	}
	return nil
}

// inJSON gives a change as the audit log has it.
func inJSON(change any) string {
	text, _ := json.Marshal(change) // It has only numbers, flags and texts.
	return string(text)
}
