package admin

import (
	"context"
	"errors"
	"time"

	"github.com/godwit-mq/godwit/internal/core/manage"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// asClient returns whose limits apply to what the caller sends and makes, as they do to a client's. An administrator has none.
func (a *Admin) asClient() *security.Principal {
	if a.Has(Administrator) {
		return nil
	}
	return a.caller.Principal
}

// step is that of an operation.
type step = func(manage.Backlog, []queue.Listed) (int, error)

// sendingStep has a step send as the caller. It passes whole, like a transaction, once the caller's maxSendRate has room.
func (a *Admin) sendingStep(ctx context.Context, send step) step {
	const pause = 100 * time.Millisecond
	return func(from manage.Backlog, listed []queue.Listed) (int, error) {
		for {
			done, err := send(from.For(a.asClient()), listed)
			if limit, ok := errors.AsType[*quota.Limit](err); !ok || limit.Setting != quota.SendRateSetting {
				return done, err
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		}
	}
}

// bypassing is the need of what sends to another destination without the rules, the send hook and the users' limits.
func bypassing(a *Admin) error {
	if b := a.options.Broker(); b == nil || b.Rules().Interceptor == nil && len(b.Rules().UserLimits) == 0 {
		return nil
	}
	return role(Administrator)(a)
}
