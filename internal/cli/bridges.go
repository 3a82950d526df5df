package cli

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web"
)

func bridgesCommand() *operator {
	var input web.Listing
	return operate("bridges", "List the bridges to and from other brokers", cobra.NoArgs, func(o *operator, _ []string) error {
		return list(o, "/bridges", input, "PEER,CONNECTOR,ADDRESS,DIRECTION,STATE,OUT/S,IN/S,FORWARDED,RECEIVED,NOTES", func(b admin.Bridge) []any {
			return []any{b.Peer, b.Connector, b.Address, b.Direction, b.State, int64(math.Round(b.ForwardRate)), int64(math.Round(b.ReceiveRate)),
				b.Forwarded, b.Received, notes(when(b.Unconfirmed > 0, cellText(b.Unconfirmed)+" unconfirmed"), when(!b.Up(), b.LastError))}
		})
	}).listing(&input)
}
