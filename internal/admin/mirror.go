package admin

import (
	"context"
	"time"

	"github.com/godwit-mq/godwit/internal/store/mirror"
)

// Mirror is the broker's part in a pair of sites.
type Mirror struct {
	// Paired is set if the broker is configured with another site.
	Paired bool `json:"paired"`
	// Role is source, mirror or superseded. It is left out unless this broker has its site's store, and that has a role.
	Role string `json:"role,omitempty"`
	// Waiting says what a site that does not serve is waiting for.
	Waiting string `json:"waiting,omitempty"`
	// Connected is set while changes flow between the sites.
	Connected bool `json:"connected"`
	// LagSeconds is how far a mirror is behind. It is nil if that is unknown.
	LagSeconds *float64 `json:"lagSeconds,omitempty"`
	MirrorCopy
}

// MirrorCopy says how complete a mirror is.
type MirrorCopy struct {
	// CompleteAt is the moment, by the source's clock, up to which it has everything. It is zero without a whole copy.
	CompleteAt time.Time `json:"completeAt,omitzero"`
	// Missing counts earlier messages that the source could not give, once for each queue or subscription.
	Missing uint64 `json:"missing,omitempty"`
}

// Mirror works on a standby too.
func (a *Admin) Mirror() (Mirror, error) {
	if err := role(Monitor)(a); err != nil {
		a.record("show mirror", "", err)
		return Mirror{}, err
	}
	if a.options.Mirror == nil {
		return Mirror{}, nil
	}
	status := a.options.Mirror.Status()
	m := Mirror{
		Paired: true, Role: string(status.Role), Waiting: status.Waiting, Connected: status.Connected,
		MirrorCopy: MirrorCopy{status.CompleteAt, status.Missing},
	}
	if status.Lag != nil {
		m.LagSeconds = new(status.Lag.Seconds())
	}
	return m, nil
}

// PromoteMirror makes a mirror the site that serves. Unless forced, it refuses while the other site still does.
func (a *Admin) PromoteMirror(ctx context.Context, force bool) (MirrorCopy, error) {
	var promoted mirror.Promotion
	err := a.changeSite(func(site *mirror.Site) (err error) {
		promoted, err = site.Promote(ctx, force)
		return err
	})
	a.record("promote mirror", "", err, "force", force)
	return MirrorCopy(promoted), err
}

// ResumeSource has a source serve, though the other site has not said that it may.
func (a *Admin) ResumeSource(ctx context.Context) error {
	err := a.changeSite(func(site *mirror.Site) error { return site.Resume(ctx) })
	a.record("resume source", "", err)
	return err
}

// changeSite needs no broker, as it is what lets one start.
func (a *Admin) changeSite(do func(*mirror.Site) error) error {
	if err := both(intended, role(Administrator))(a); err != nil {
		return err
	}
	if a.options.Mirror == nil {
		return fail(ErrConflict, "this broker has no <mirror> in its configuration")
	}
	if err := do(a.options.Mirror); err != nil {
		return &refusal{ErrConflict, err}
	}
	return nil
}
