package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web"
)

func mirrorCommand() *operator {
	var promotion web.Promotion
	promote := operate("promote", "Make this mirror the site that serves", cobra.NoArgs, func(o *operator, _ []string) error {
		return promoteMirror(o, promotion)
	}).destroying()
	promote.Flags().BoolVar(&promotion.Force, "force", false, "promote it even though the other site still serves")
	resume := operate("resume", "Have this source serve without an answer from the other site", cobra.NoArgs, func(o *operator, _ []string) error {
		return o.destroy("Serve here? If the other site has been promoted, both will serve.", "/mirror/resume", web.Nothing{}, "This site serves.")
	}).destroying()
	return operate("mirror", "Show or promote the mirror at a second site", cobra.NoArgs, func(o *operator, _ []string) error {
		return report(o, "/mirror", web.Nothing{}, showMirror)
	}).with(promote, resume)
}

func promoteMirror(o *operator, promotion web.Promotion) error {
	if err := o.confirm("Promote this site, giving up whatever the other has not sent it?"); err != nil {
		return err
	}
	response, err := o.broker.open(o.Context(), http.MethodPost, "/mirror/promote", promotion)
	if err != nil {
		return err
	}
	var promoted admin.MirrorCopy
	if err := errors.Join(json.NewDecoder(response.Body).Decode(&promoted), response.Body.Close()); err != nil {
		return fmt.Errorf("read the broker's answer: %w", err)
	}
	return o.print(promoted, func(s *sheet) {
		s.line("This site has been promoted.")
		showCopy(s, promoted)
	})
}

func showMirror(s *sheet, m admin.Mirror) {
	if !m.Paired {
		s.line("This broker has no second site.")
		return
	}
	lag := "unknown"
	if m.LagSeconds != nil {
		lag = fmt.Sprintf("%.2fs", *m.LagSeconds)
	}
	s.header("ROLE,CONNECTED,LAG")
	s.row(cmp.Or(m.Role, "unknown"), m.Connected, lag)
	if m.Waiting != "" {
		s.line("")
		s.line("This site waits for %s.", m.Waiting)
	}
	if !m.CompleteAt.IsZero() {
		showCopy(s, m.MirrorCopy)
	}
}

func showCopy(s *sheet, c admin.MirrorCopy) {
	s.line("It is complete up to %s, by the other site's clock.", c.CompleteAt.UTC().Format("2006-01-02 15:04:05.000 UTC"))
	if c.Missing > 0 {
		s.line("It lacks %d earlier messages, which the other site could not give.", c.Missing)
	}
}
