package replicated

import (
	"context"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// mendPeriod is how often the log is asked what it has found damaged.
	mendPeriod = time.Second
	// mendRetryDelay follows a round that has left some unmended. A member that has them may come back.
	mendRetryDelay = 30 * time.Second
	// The log holds good copies in memory until it has rewritten their segment, so it is given time after so many bytes.
	mendPageBytes = 8 << 20
	mendPageDelay = 200 * time.Millisecond
)

// mend replaces damaged messages with copies from the other members, whether this node leads or follows.
func (n *network) mend() {
	for pause(n.ctx, mendPeriod) {
		damaged := n.log.Damaged()
		if len(damaged) == 0 {
			continue
		}
		mended, err := n.mendFromOthers(n.ctx, damaged)
		if mended > 0 {
			n.logger.Info("damaged messages were mended from other replicas", "messages", mended)
		}
		if mended < len(damaged) && n.ctx.Err() == nil {
			n.logger.Warn("no replica that answers has some damaged messages intact", "messages", len(damaged)-mended, "error", err)
			pause(n.ctx, mendRetryDelay)
		}
	}
}

// mendFromOthers goes on past a message that it cannot get, and returns the last such problem.
func (n *network) mendFromOthers(ctx context.Context, damaged []store.Key) (mended int, problem error) {
	others := fetcher{n, map[string]*channel{}}
	defer others.close()
	bytes := 0
	for _, key := range damaged {
		if ctx.Err() != nil {
			break
		}
		record, _, err := others.fetch(ctx, key)
		if record != nil {
			err = n.log.Mend(record)
		}
		if err != nil {
			problem = err
		} else if record != nil {
			mended++
			bytes += len(record)
		}
		if bytes >= mendPageBytes {
			bytes = 0
			pause(ctx, mendPageDelay)
		}
	}
	return mended, problem
}
