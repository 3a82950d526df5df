package config

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
)

func withPolicyEntry(inside string) string {
	return `<broker><destinationPolicy><policyMap><policyEntries><policyEntry` + inside + `</policyEntry></policyEntries></policyMap></destinationPolicy></broker>`
}

func TestAStrategyMayHoldAnotherOfItsKind(t *testing.T) {
	got := accepted(t, loadXML(t, withPolicyEntry(` topic=">">
		<messageInterceptorStrategy><chainMessageInterceptorStrategy><messageStrategies>
			<chainMessageInterceptorStrategy><messageStrategies>
				<headerMessageInterceptorStrategy processNetworkMessages="true"/>
			</messageStrategies></chainMessageInterceptorStrategy>
			<headerMessageInterceptorStrategy forceDeliveryMode="true"/>
		</messageStrategies></chainMessageInterceptorStrategy></messageInterceptorStrategy>
		<subscriptionRecoveryPolicy><retainedMessageSubscriptionRecoveryPolicy><wrapped><retainedMessageSubscriptionRecoveryPolicy><wrapped>
			<fixedCountSubscriptionRecoveryPolicy maximumSize="7"/>
		</wrapped></retainedMessageSubscriptionRecoveryPolicy></wrapped></retainedMessageSubscriptionRecoveryPolicy></subscriptionRecoveryPolicy>`,
	))).Broker.Policies[0].Policy
	expectEqual(t, got.Interceptors, []policy.Interceptor{{Bridged: true}, {Persistent: new(true)}})
	expectEqual(t, got.Recovery, policy.Recovery{Messages: 7})
}

var chainInItself = `<beans><chainMessageInterceptorStrategy id="c" messageStrategies="#c"/>` +
	withPolicyEntry(` queue=">" messageInterceptorStrategy="#c">`) + `</beans>`

func TestAnElementThatHoldsItselfIsRefused(t *testing.T) {
	expectFindings(t, loadXML(t, chainInItself).Refused, "1 .*: .*holds itself")
}

func TestATemporaryDestinationMayBeAPatternButGetsNoMessages(t *testing.T) {
	const all = `<destination><tempQueue physicalName=">"/></destination>`
	got := accepted(t, loadXML(t, withPolicyEntry(">"+all))).Broker.Policies[0].Pattern
	expectEqual(t, got, destination.Name{Kind: destination.TempQueue, Path: ">"})
	for _, xml := range []string{
		`<broker><destinations><tempQueue physicalName="T"/></destinations></broker>`,
		withPolicyEntry(` queue=">"><deadLetterStrategy><sharedDeadLetterStrategy><deadLetterQueue><tempQueue physicalName="T"/>
			</deadLetterQueue></sharedDeadLetterStrategy></deadLetterStrategy>`),
		`<broker><destinationInterceptors><virtualDestinationInterceptor><virtualDestinations><compositeQueue name="A"><forwardTo>` +
			`<filteredDestination selector="a=1">` + all + `</filteredDestination>
			</forwardTo></compositeQueue></virtualDestinations></virtualDestinationInterceptor></destinationInterceptors></broker>`,
	} {
		expectFindings(t, loadXML(t, xml).Refused, "1 tempQueue: only a client")
	}
}
