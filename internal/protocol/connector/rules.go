package connector

import (
	"errors"

	"github.com/godwit-mq/godwit/internal/setting"
)

// ConnectTimeoutMeaning is what the manual says of transport.connectAttemptTimeout.
const ConnectTimeoutMeaning = "How long a client may take to log in; 0 is for ever."

// FrameLimit is a size that cannot be switched off.
func FrameLimit(names string, field *int64, about string) setting.Rule {
	return setting.Size(names, field, about).Then(func() error {
		if *field == 0 {
			return errors.New("frames always have a limit; set it to the largest that clients may send")
		}
		return nil
	})
}
