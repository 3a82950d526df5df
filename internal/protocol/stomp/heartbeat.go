package stomp

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/transport"
)

// HeartBeat is a client's heart-beat header: how often it sends, and how often it wants to hear. 0 is never.
type HeartBeat struct{ Sends, Wants time.Duration }

// ParseHeartBeat reads two numbers of milliseconds, such as "10000,10000". A negative one counts as 0.
func ParseHeartBeat(text string) (HeartBeat, error) {
	var intervals [2]time.Duration
	sends, wants, _ := strings.Cut(text, ",")
	for i, part := range []string{sends, wants} {
		millis, err := strconv.ParseInt(strings.TrimSpace(part), 10, 33)
		if err != nil {
			return HeartBeat{}, fmt.Errorf("the heart-beat %.40q is not two numbers of milliseconds, such as 10000,10000", text)
		}
		intervals[i] = time.Duration(max(millis, 0)) * time.Millisecond
	}
	return HeartBeat{Sends: intervals[0], Wants: intervals[1]}, nil
}

// String gives the header's value.
func (h HeartBeat) String() string {
	return fmt.Sprintf("%d,%d", h.Sends.Milliseconds(), h.Wants.Milliseconds())
}

// watch leaves a margin on both sides, because timers fire late and packets take time: the broker beats a little
// early, and does not drop a client whose beat is less than half an interval late.
func (l *link) watch(h HeartBeat) {
	const early, late, longest = 0.8, 1.5, 1 << 61
	l.Watch(transport.Heartbeat{
		Interval:   time.Duration(early * float64(h.Wants)),
		MaxSilence: time.Duration(min(late*l.options.GraceMultiplier*float64(h.Sends), longest)),
		Beat:       func() { queue.InTurn(func(t *queue.Turn) { l.outbox.Reply(t, output{}, 1) }) },
	})
}
