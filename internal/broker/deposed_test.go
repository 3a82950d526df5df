package broker

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/queue"
)

func TestAClientIsCutOffBeforeItHearsOfAnUnknownOutcome(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, bystander := r.connect("sender"), r.connect("bystander")
		c.send(1, "orders")
		r.disk.set(func(d *disk) { d.full = true })
		wantError(t, c.try(r.message("orders")), ErrLimit)
		must(t, c.reason)

		r.disk.set(func(d *disk) { d.full, d.cutIn, d.cutLate = false, 1, true })
		var reason error
		c.Send(&c.turn, r.message("orders"), noTransaction, func(*queue.Turn, error) { reason = c.reason })
		c.rest()
		wantError(t, reason, errPowerCut)
		must(t, bystander.reason)
	})
}
