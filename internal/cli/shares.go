package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web"
)

func sharesCommand() *operator {
	return operate("shares", "Show the use of store quotas, and of the limits of users and groups", cobra.NoArgs, func(o *operator, _ []string) error {
		return report(o, "/shares", web.Nothing{}, showShares)
	})
}

func showShares(s *sheet, shares admin.Shares) {
	if len(shares.Items) == 0 {
		s.line("No storeQuota or userLimit applies.")
		return
	}
	s.header("OWNER,SETTING,USED,LIMIT,PERCENT")
	for _, share := range shares.Items {
		used, limit := fmt.Sprint(share.Used), fmt.Sprint(share.Limit)
		if share.InBytes() {
			used, limit = bytesText(share.Used), bytesText(share.Limit)
		}
		s.row(share.Owner, share.Setting, used, limit, fmt.Sprint(share.Percent, "%"))
	}
}
