package adapter

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/info"
)

// SetConsumerOption sets an option by the name that it has on ActiveMQ, such as "exclusive", and reports whether there is
// such an option. After an error the consumer is as it was.
func SetConsumerOption(c *info.Consumer, name, value string) (known bool, err error) {
	on := strings.EqualFold(strings.TrimSpace(value), "true")
	switch name {
	case "prefetchSize":
		err = setNumber(&c.Prefetch, name, value)
	case "maximumPendingMessageLimit":
		err = setNumber(&c.PendingLimit, name, value)
	case "priority":
		err = setNumber(&c.Priority, name, value)
	case "exclusive":
		c.Exclusive = on
	case "noLocal":
		c.NoLocal = on
	case "retroactive":
		c.Retroactive = on
	case "selector":
		c.Selector = value
	case "dispatchAsync", "optimizedAcknowledge", "noRangeAcks": // These tune only Java's threads and the Java client.
	default:
		return false, nil
	}
	return true, err
}

func setNumber[T int8 | int32](option *T, name, value string) error {
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if err != nil || int64(T(n)) != n {
		return fmt.Errorf("%s is %.40q, which is not a whole number that fits", name, value)
	}
	*option = T(n)
	return nil
}
