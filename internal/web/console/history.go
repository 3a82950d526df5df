package console

import (
	"context"
	"errors"
	"strings"

	"github.com/godwit-mq/godwit/internal/admin"
)

func (c *Console) trace(v *view) error {
	v.Data["Trace"] = nil
	text := strings.TrimSpace(v.Get("text"))
	if text == "" {
		return nil
	}
	found, err := v.admin.Trace(v.request.Context(), admin.TraceQuery{Text: text, Thorough: v.Get("thorough") != ""})
	if err == nil {
		v.Data["Trace"] = found
	}
	return c.showIfCurable(v, err)
}

// showIfCurable puts an error that the user can correct above the page's form, and returns any other.
func (c *Console) showIfCurable(v *view, err error) error {
	if !errors.Is(err, admin.ErrInvalid) && !errors.Is(err, admin.ErrNotFound) {
		return err
	}
	_, v.Problem = c.explain(err)
	return nil
}

// IDs returns the ids in the address.
func (v *view) IDs() []string { return v.query["id"] }

// replay is what the fields of the page "replay" ask for.
func (v *view) replay() admin.Replay {
	field := func(name string) string { return strings.TrimSpace(v.Get(name)) }
	return admin.Replay{
		From: v.named("name"), To: v.named("to"), ClientID: v.Get("to-client"), Subscription: v.Get("to-subscription"),
		Which: admin.PastSelection{Since: field("since"), Until: field("until"), Selector: field("selector"), IDs: v.IDs()},
	}
}

// planReplay shows the form, and once that is filled in, how many messages it would send.
func (c *Console) planReplay(v *view) error {
	v.Data["Count"], v.Data["Unknown"] = nil, nil
	if err := c.mayAct(v); err != nil || v.Get("count") == "" || v.Problem != "" {
		return err
	}
	v.trim("name")
	to := v.trim("to")
	count, err := v.admin.CountReplay(v.request.Context(), v.replay())
	if err == nil {
		v.Data["Count"], v.Data["Unknown"] = count, v.unknownTargets(to)
	}
	return c.showIfCurable(v, err)
}

func replay(ctx context.Context, a *admin.Admin, o order) (admin.Progress, error) {
	return a.Replay(ctx, o.replay, o.report)
}

func erase(ctx context.Context, a *admin.Admin, o order) (admin.Progress, error) {
	return a.Erase(ctx, o.replay.From, o.replay.Which, o.report)
}
