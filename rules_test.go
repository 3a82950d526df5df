package godwit_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit"
	"github.com/godwit-mq/godwit/internal/testkit"
)

type properties = map[string]any

func withRules(t testing.TB, rules string) godwit.Options {
	return configured(t, `<plugins><runtimeConfigurationPlugin checkPeriod="1000"/><messageRulesPlugin>`+rules+`</messageRulesPlugin></plugins>`)
}

const orderRules = `
	<messageRule queue="orders.>" selector="customer IS NULL" reject="An order needs a customer"/>
	<messageRule queue="orders.>" priority="7" timeToLive="60000">
		<setProperty name="schema" value="2" type="int"/><removeProperty name="card"/>
	</messageRule>
	<messageRule queue="orders.>" selector="total > 100 AND schema = 2" routeTo="review"/>
	<messageRule queue="review"><setProperty name="reviewer" value="ann"/></messageRule>`

func expectSame(t testing.TB, got, want any) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Error(difference)
	}
}

func expectRefusal(t testing.TB, err, kind error, text string) {
	t.Helper()
	wantError(t, err, kind)
	if !strings.Contains(err.Error(), text) {
		t.Errorf("got %q, want %q", err, text)
	}
}

func (c client) next(from string) *godwit.Delivery {
	c.t.Helper()
	consumer := c.subscribe(from, godwit.ConsumerOptions{AutoAck: true})
	defer func() { must(c.t, consumer.Close()) }()
	return c.receive(consumer)
}

func TestRulesApplyInOrderHoweverAMessageIsSent(t *testing.T) {
	ways := map[string]func(c client, to string, m godwit.Message) error{
		"plain": func(c client, to string, m godwit.Message) error { return c.Send(c.t.Context(), to, m) },
		"transacted": func(c client, to string, m godwit.Message) error {
			tx := c.begin()
			if err := tx.Send(c.t.Context(), to, m); err != nil {
				if tx.Commit(c.t.Context()) == nil {
					c.t.Error("a transaction with a rejected send was committed")
				}
				return err
			}
			return tx.Commit(c.t.Context())
		},
		"scheduled": func(c client, to string, m godwit.Message) error {
			m.Properties["AMQ_SCHEDULED_DELAY"] = time.Hour.Milliseconds()
			defer time.Sleep(time.Hour + time.Second)
			return c.Send(c.t.Context(), to, m)
		},
	}
	for name, send := range ways {
		t.Run(name, func(t *testing.T) {
			inBubble(t, withRules(t, orderRules), func(t *testing.T, c client) {
				expect := func(from string, priority int, want properties) {
					t.Helper()
					got := c.next(from)
					delete(got.Properties, "scheduledJobId")
					expectSame(t, []any{got.Body, *got.Priority, got.Properties}, []any{"body", priority, want})
					if left := time.Until(got.Expires); got.Expires.IsZero() != (priority == 4) || left > time.Minute {
						t.Errorf("%s expires at %v", from, got.Expires)
					}
				}
				order := func(values properties) godwit.Message { return godwit.Message{Body: "body", Properties: values} }
				for _, to := range []string{"orders.eu", "free,orders.eu", "topic://free, queue://orders.eu"} {
					expectRefusal(t, send(c, to, order(properties{})), godwit.ErrDenied, "An order needs a customer")
				}
				must(t, send(c, "orders.eu", order(properties{"customer": "c", "card": "1", "schema": "old"})))
				expect("orders.eu", 7, properties{"customer": "c", "schema": int32(2)})

				must(t, send(c, "free,orders.eu,other,orders.us", order(properties{"customer": "c", "card": "1"})))
				for _, name := range []string{"free", "other"} {
					expect(name, 4, properties{"customer": "c", "card": "1"})
				}
				for _, name := range []string{"orders.eu", "orders.us"} {
					expect(name, 7, properties{"customer": "c", "schema": int32(2)})
				}

				must(t, send(c, "orders.eu", order(properties{"customer": "c", "total": 900})))
				expect("review", 7, properties{"customer": "c", "total": int64(900), "schema": int32(2), "reviewer": "ann"})
				c.expectNothing(c.subscribe(">", godwit.ConsumerOptions{}))
			})
		})
	}
}

func TestRulesThatRouteInACircleEnd(t *testing.T) {
	inBubble(t, withRules(t, `<messageRule queue="a" routeTo="b"/><messageRule queue="b" routeTo="a"/>`), func(_ *testing.T, c client) {
		c.send("a", "once")
		c.expect(c.subscribe("a", godwit.ConsumerOptions{}), "once", 0)
	})
}

func TestOneSendHasABoundedNumberOfVersions(t *testing.T) {
	var rules, names string
	for i := range 17 {
		rules += fmt.Sprintf(`<messageRule queue="q%d" timeToLive="%d"/>`, i, 1000+i)
		names += fmt.Sprintf("q%d,", i)
	}
	inBubble(t, withRules(t, rules), func(t *testing.T, c client) {
		expectRefusal(t, c.Send(t.Context(), names, godwit.Message{}), godwit.ErrDenied, "more than 16 versions")
		c.send(strings.TrimPrefix(names, "q0,"), "fewer")
	})
}

func TestRulesReload(t *testing.T) {
	options := withRules(t, `<messageRule queue="a" reject="closed"/>`)
	inBubble(t, options, func(t *testing.T, c client) {
		wantError(t, c.Send(t.Context(), "a", godwit.Message{}), godwit.ErrDenied)
		synctest.Wait()
		changed := testkit.Must(os.ReadFile(withRules(t, `<messageRule queue="longer" reject="closed"/>`).Config))
		must(t, os.WriteFile(options.Config, changed, 0o600))
		time.Sleep(2 * time.Second)
		c.send("a", "open")
		wantError(t, c.Send(t.Context(), "longer", godwit.Message{}), godwit.ErrDenied)
	})
}
