package config

import (
	"math"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/transport"
)

func TestLimitsOnClientsAndMarksOnQueuesAreHonoured(t *testing.T) {
	got := accepted(t, loadXML(t, `<brokerService rejectDurableConsumers="true" keepDurableSubsActive="false" maxUncommittedCount="3">
		<destinations><queue physicalName="A" DLQ="true"/><queue physicalName="B?isDLQ=true"/><queue physicalName="C"/></destinations>
		<plugins><traceBrokerPathPlugin/></plugins>
		<transportConnectors><transportConnector maximumProducersAllowedPerConnection="0" maximumConsumersAllowedPerConnection="2"
			uri="tcp://127.0.0.1:1?transport.useKeepAlive=false&amp;useInactivityMonitor=false&amp;transport.soWriteTimeout=4"/>
		</transportConnectors></brokerService>`))
	s := got.Broker
	expectEqual(t, []any{s.RejectDurables, s.OfflinePersistentOnly, s.MaxUncommitted, s.Plugins.PathProperty}, []any{true, true, 3, "BrokerPath"})
	expectEqual(t, s.DeadLetterQueues, []destination.Name{named("A"), named("B")})
	expectEqual(t, got.Connectors[0].Conn, transport.ConnOptions{
		NoKeepAlive: true, NoInactivityMonitor: true, WriteTimeout: 4 * ms, MaxProducers: new(0), MaxConsumers: new(2),
	})
}

func TestSocketOptionsAreHonouredOnConnectorsAndBridges(t *testing.T) {
	got := accepted(t, loadXML(t, `<broker><transportConnectors>
		<transportConnector uri="tcp://127.0.0.1:1?socketBufferSize=9000&amp;transport.tcpNoDelay=false&amp;keepAlive=false&amp;minmumWireFormatVersion=9"/>
		<transportConnector uri="http://127.0.0.1:2?transport.socketBufferSize=-1&amp;tcpNoDelay=true"/>
		<transportConnector uri="udp://127.0.0.1:3?socketBufferSize=9000"/></transportConnectors>
		<networkConnectors><networkConnector uri="static:(tcp://a.invalid:1?socketBufferSize=8000&amp;socket.sendBufferSize=7000)"/></networkConnectors></broker>`))
	c := got.Connectors
	expectEqual(t, []transport.SocketOptions{c[0].Listen.Socket, c[1].Listen.Socket, c[2].Listen.Socket, got.Networks[0].Peers[0][0].Socket},
		[]transport.SocketOptions{{ReceiveBytes: 9000, SendBytes: 9000, Delay: true, NoProbes: true}, {}, {}, {ReceiveBytes: 8000, SendBytes: 7000}})
	expectEqual(t, c[0].OpenWire.OldestVersion, 9)
}

func TestOnlyTheLastAuthenticationPluginIsAsked(t *testing.T) {
	result := loadXML(t, `<broker><plugins><simpleAuthenticationPlugin anonymousAccessAllowed="true"/>
		<simpleAuthenticationPlugin><users><authenticationUser username="ann" password="nna"/></users></simpleAuthenticationPlugin></plugins></broker>`)
	logins := accepted(t, result).Broker.Security.Authenticator
	_, err := logins.Authenticate(security.Credentials{User: "ann", Password: "nna"})
	expectEqual(t, []bool{err == nil, admitsAnybody(logins)}, []bool{true, false})
	expectFindings(t, result.Ignored, "1 simpleAuthenticationPlugin: only the last")
}

func TestInterceptorsAndAddressingAreHonoured(t *testing.T) {
	got := accepted(t, loadXML(t, `<broker><destinationPolicy><policyMap><defaultEntry><policyEntry allowTempDestinationStealing="true">
		<dispatchPolicy><clientIdFilterDispatchPolicy ptpSuffix=".one"/></dispatchPolicy>
		<messageInterceptorStrategy><chainMessageInterceptorStrategy><messageStrategies>
			<headerMessageInterceptorStrategy forceDeliveryMode="true" expirationCeiling="1"/>
			<headerMessageInterceptorStrategy forceExpiration="true" expirationCeiling="2" processNetworkMessages="true"/>
		</messageStrategies></chainMessageInterceptorStrategy></messageInterceptorStrategy>
		</policyEntry></defaultEntry></policyMap></destinationPolicy></broker>`)).Broker.DefaultPolicy
	want := policy.Default()
	want.SharedTemporary, want.Addressing, want.Recovery = true, &policy.Addressing{Property: "PTP_CLIENTID", Suffix: ".one"}, policy.Recovery{}
	want.Interceptors = []policy.Interceptor{{Persistent: new(true)}, {Timestamps: &policy.Timestamps{MaxTimeToLive: 2 * ms}, Bridged: true}}
	expectEqual(t, got, want)
}

func TestConnectorsMayBeListedAsURIsOrLeftClosed(t *testing.T) {
	got := accepted(t, loadXML(t, `<broker transportConnectorURIs="tcp://127.0.0.1:1, auto://127.0.0.1:2?auto.protocols=default,stomp">
		<networkConnectorURIs><value>static:(tcp://a.invalid:1,tcp://b.invalid:1)</value></networkConnectorURIs>
		<transportConnectors><transportConnector uri="tcp://127.0.0.1:3" autoStart="false"/></transportConnectors>
		<networkConnectors><networkConnector uri="static:(tcp://c.invalid:1)" autoStart="false"/></networkConnectors></broker>`))
	expectEqual(t, []int{len(got.Connectors), len(got.Connectors[1].Auto.Protocols), len(got.Networks), len(got.Networks[0].Peers)}, []int{2, 2, 1, 2})
}

func TestOptionsThatDoNothingOnAConnectorAreIgnoredWithTheirReasons(t *testing.T) {
	result := loadConnectors(t, "tcp://127.0.0.1:1?transport.hbGracePeriodMultiplier=1.5&wireFormat.maxFrameSizeEnabled=false&wireFormat.maxFrameSize=9",
		"stomp://127.0.0.1:2?transport.soTimeout=1", "mqtt://127.0.0.1:3?transport.enabledProtocols=TLSv1.2")
	expectEqual(t, accepted(t, result).Connectors[0].OpenWire.MaxFrameBytes, math.MaxInt32)
	expectFindings(t, result.Ignored, "1 transport.hbGracePeriodMultiplier: .*another kind", "2 transport.soTimeout", "3 uri: its options of TLS do nothing")
}

func TestWhatAnIgnoredSettingRefersToIsIgnoredWithIt(t *testing.T) {
	result := loadXML(t, `<beans><bean id="handler" class="example.Adapter"><property name="more" ref="more"/></bean><bean id="more" class="example.More"/>
		<bean id="db" class="com.alibaba.druid.pool.DruidDataSource"><property name="url" value="jdbc:mysql://db.invalid/mq"/></bean>
		<broker><persistenceAdapter><jdbcPersistenceAdapter dataSource="#db" adapter="#handler"/></persistenceAdapter>
		<ioExceptionHandler><defaultIOExceptionHandler/></ioExceptionHandler></broker></beans>`)
	accepted(t, result)
	expectFindings(t, result.Ignored, "3 adapter", "4 defaultIOExceptionHandler")
}
