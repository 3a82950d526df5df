package godwit_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit"
)

func admitAll(_ context.Context, given godwit.Credentials) (godwit.User, error) {
	return godwit.User{Name: given.User}, nil
}

func TestTheSendHookChangesAndRejectsBeforeTheRules(t *testing.T) {
	options := withRules(t, orderRules)
	options.Hooks.Send = func(_ context.Context, s *godwit.Send) error {
		switch s.Destination {
		case "queue://closed":
			return errors.New("not today")
		case "queue://forged":
			s.Destination = "topic://ActiveMQ.Advisory.Queue"
		case "queue://shop":
			s.Destination, s.Properties["customer"], s.Type = "orders.eu", s.ClientID, "order"
			delete(s.Properties, "secret")
		case "queue://loud":
			s.Body = []byte("BODY")
		}
		return nil
	}
	inBubble(t, options, func(t *testing.T, c client) {
		m := godwit.Message{Body: "body", Properties: properties{"secret": int8(1), "kept": int16(2)}}
		expectRefusal(t, c.Send(t.Context(), "free,closed", m), godwit.ErrDenied, "not today")
		if c.Send(t.Context(), "forged", m) == nil {
			t.Error("a hook published an advisory")
		}
		must(t, c.Send(t.Context(), "free,shop,loud", m))
		free, loud, order := c.next("free"), c.next("loud"), c.next("orders.eu")
		expectSame(t, []any{free.Body, free.Properties}, []any{"body", m.Properties})
		expectSame(t, []any{loud.Body, loud.Properties, loud.ID}, []any{[]byte("BODY"), m.Properties, free.ID})
		expectSame(t, []any{order.Body, order.Type, order.Properties},
			[]any{"body", "order", properties{"customer": "test", "kept": int16(2), "schema": int32(2)}})
		c.expectNothing(c.subscribe(">", godwit.ConsumerOptions{}))
	})
}

func TestAHookThatPanicsOrHangsFailsOneOperationAndDelaysNoOther(t *testing.T) {
	for _, broken := range []string{"login", "authorize", "send"} {
		t.Run(broken, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				release := make(chan struct{})
				defer close(release)
				misbehave := func(hook, user string) {
					switch {
					case hook != broken:
					case user == "panics":
						panic("in a hook")
					case user == "exits":
						runtime.Goexit()
					case user == "hangs":
						<-release
					}
				}
				b := start(t, godwit.Options{Hooks: godwit.Hooks{
					Login: func(ctx context.Context, given godwit.Credentials) (godwit.User, error) {
						misbehave("login", given.User)
						return admitAll(ctx, given)
					},
					Authorize: func(_ context.Context, user godwit.User) ([]godwit.Grant, error) {
						misbehave("authorize", user.Name)
						return []godwit.Grant{{Destination: ">", Write: true, Admin: true}}, nil
					},
					Send: func(_ context.Context, s *godwit.Send) error {
						misbehave("send", s.User.Name)
						return nil
					},
				}})
				try := func(user string) error {
					conn, err := b.Connect(godwit.Login{User: user})
					if err != nil {
						return err
					}
					return conn.Send(t.Context(), "q", godwit.Message{})
				}
				began, hung := time.Now(), make(chan error)
				go func() { hung <- try("hangs") }()
				synctest.Wait()
				wantError(t, try("panics"), godwit.ErrUnavailable)
				wantError(t, try("exits"), godwit.ErrUnavailable)
				must(t, try("works"))
				expectSame(t, time.Since(began), time.Duration(0))
				wantError(t, <-hung, godwit.ErrUnavailable)
				expectSame(t, time.Since(began), 5*time.Second)
			})
		})
	}
}

func TestHooksAddToTheLoginsAndRightsOfTheFile(t *testing.T) {
	options := configured(t, `<plugins>
		<simpleAuthenticationPlugin><users><authenticationUser username="ann" password="p" groups="staff"/></users></simpleAuthenticationPlugin>
		<authorizationPlugin><map><authorizationMap><authorizationEntries>
			<authorizationEntry queue="file" write="staff" admin="staff"/>
		</authorizationEntries></authorizationMap></map></authorizationPlugin></plugins>`)
	options.Hooks.Login = func(_ context.Context, given godwit.Credentials) (godwit.User, error) {
		switch given.User {
		case "bob":
			return godwit.User{Name: "bob"}, nil
		case "nameless":
			return godwit.User{}, nil
		}
		return godwit.User{}, godwit.ErrUnknownUser
	}
	options.Hooks.Authorize = func(_ context.Context, user godwit.User) ([]godwit.Grant, error) {
		return []godwit.Grant{{Destination: user.Name + ".>", Write: true, Admin: true}}, nil
	}
	synctest.Test(t, func(t *testing.T) {
		b := start(t, options)
		for _, user := range []string{"ann", "nameless", "stranger"} {
			_, err := b.Connect(godwit.Login{User: user, Password: "wrong"})
			wantError(t, err, godwit.ErrDenied)
		}
		ann, bob := connect(t, b, godwit.Login{User: "ann", Password: "p"}), connect(t, b, godwit.Login{User: "bob"})
		ann.send("file,ann.x", "allowed")
		bob.send("bob.x", "allowed")
		for _, to := range []string{"file", "ann.x", "bob.x,ann.x"} {
			wantError(t, bob.Send(t.Context(), to, godwit.Message{}), godwit.ErrDenied)
		}
		_, err := bob.Subscribe(t.Context(), "bob.x", godwit.ConsumerOptions{})
		wantError(t, err, godwit.ErrDenied)
	})
}

func TestAnAuthorizationHookNeedsLogins(t *testing.T) {
	none := func(context.Context, godwit.User) ([]godwit.Grant, error) { return nil, nil }
	if _, err := godwit.Start(t.Context(), godwit.Options{Hooks: godwit.Hooks{Authorize: none}}); err == nil {
		t.Error("the broker started with a hook that is never asked")
	}
}

func TestAGrantedWildcardSubscriptionCollectsAfterARestart(t *testing.T) {
	options := godwit.Options{Data: t.TempDir(), Hooks: godwit.Hooks{
		Login: admitAll,
		Authorize: func(context.Context, godwit.User) ([]godwit.Grant, error) {
			return []godwit.Grant{{Destination: "topic://news.>", Read: true, Write: true, Admin: true}}, nil
		},
	}}
	owner, durable := godwit.Login{User: "ann", ClientID: "ann"}, godwit.ConsumerOptions{Durable: "all"}
	first := start(t, options)
	connect(t, first, owner).subscribe("topic://news.>", durable)
	must(t, first.Close())

	second := start(t, options)
	connect(t, second, godwit.Login{User: "bob"}).send("topic://news.eu", "while away")
	ann := connect(t, second, owner)
	ann.expect(ann.subscribe("topic://news.>", durable), "while away", 0)
}
