package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/queue"
)

func TestAClientIsCutOffBeforeItHearsOfAnUnknownOutcome(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, bystander := r.connect("sender"), r.connect("bystander")
		c.send(1, "orders")
		r.disk.set(func(d *disk) { d.full = true })
		wantError(t, c.try(r.message("orders")), failure.ErrLimit)
		must(t, c.reason)

		r.disk.set(func(d *disk) { d.full, d.cutIn, d.cutLate = false, 1, true })
		var reason error
		c.Send(&c.turn, r.message("orders"), broker.SendOptions{}, func(*queue.Turn, error) { reason = c.reason })
		c.rest()
		wantError(t, reason, errPowerCut)
		must(t, bystander.reason)
	})
}
