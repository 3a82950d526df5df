package access

import (
	"log/slog"
	"net/http/httptest"
	"testing"

	"github.com/godwit-mq/godwit/internal/admin"
)

func TestAFurtherLoginHasItsOwnNamePasswordAndRole(t *testing.T) {
	logins := NewLogins(slog.New(slog.DiscardHandler), Login{"admin", "generated", admin.Administrator}, Login{"viewer", "looks", admin.Viewer},
		Login{"ops", "secret", admin.Administrator}, Login{"admin", "chosen", admin.Administrator}, Login{"viewer", "looks", admin.Administrator}, Login{"open", "", admin.Administrator})
	for login, want := range map[[2]string]admin.Role{
		{"ops", "secret"}: admin.Administrator, {"admin", "generated"}: admin.Administrator, {"admin", "chosen"}: admin.Administrator, {"viewer", "looks"}: admin.Viewer,
		{"ops", "generated"}: admin.NoRole, {"admin", "secret"}: admin.NoRole, {"open", ""}: admin.NoRole,
	} {
		r := httptest.NewRequestWithContext(t.Context(), "GET", "/", nil)
		r.SetBasicAuth(login[0], login[1])
		if user, err := logins.Check(r); user.Role != want || (err == nil) != (want != admin.NoRole) {
			t.Errorf("%s is %q: %v", login, user.Role, err)
		}
	}
}
