package wire

import (
	"strings"
	"sync"
)

// javaPackage holds the classes of all structures.
const javaPackage = "org.apache.activemq.command."

// javaClasses gives Java's names for the structures and their fields, in the order of the newest version's wire.
// A field is NAME:KIND, and a string if it has no kind. The name - is for a field that XML does not carry.
// A kind in capitals is a structure: of that class, or with * of the class that the XML names. [] makes it an array.
func javaClasses() map[byte]string {
	const (
		base     = " commandId:int responseRequired:bool "
		response = base + "correlationId:int "
		message  = base + `producerId:ProducerId destination:* transactionId:* originalDestination:* messageId:MessageId
			originalTransactionId:* groupID groupSequence:int correlationId persistent:bool expiration:long priority:byte
			replyTo:* timestamp:long type content:sequence marshalledProperties:sequence dataStructure:*
			targetConsumerId:ConsumerId compressed:bool redeliveryCounter:int brokerPath:[]BrokerId arrival:long userID -:bool
			droppable:bool cluster:[]BrokerId brokerInTime:long brokerOutTime:long jmsXGroupFirstForConsumer:bool `
		// A destination writes itself: its name, and then options that concern only the client.
		named = " string:name"
	)
	return map[byte]string{
		typeBrokerInfo: "BrokerInfo" + base + `brokerId:BrokerId brokerURL peerBrokerInfos:[]BrokerInfo brokerName slaveBroker:bool
			masterBroker:bool faultTolerantConfiguration:bool duplexConnection:bool networkConnection:bool connectionId:long
			brokerUploadUrl networkProperties`,
		typeBrokerSubscriptionInfo: "BrokerSubscriptionInfo" + base + "brokerId:BrokerId brokerName subscriptionInfos:[]ConsumerInfo",
		typeConnectionInfo: "ConnectionInfo" + base + `connectionId:ConnectionId clientId password userName brokerPath:[]BrokerId
			brokerMasterConnector:bool manageable:bool clientMaster:bool faultTolerant:bool failoverReconnect:bool clientIp`,
		typeSessionInfo: "SessionInfo" + base + "sessionId:SessionId",
		typeConsumerInfo: "ConsumerInfo" + base + `consumerId:ConsumerId browser:bool destination:* prefetchSize:int
			maximumPendingMessageLimit:int dispatchAsync:bool selector clientId subscriptionName noLocal:bool exclusive:bool
			retroactive:bool priority:byte brokerPath:[]BrokerId additionalPredicate:* -:bool optimizedAcknowledge:bool
			noRangeAcks:bool networkConsumerIds:[]ConsumerId`,
		typeProducerInfo:           "ProducerInfo" + base + "producerId:ProducerId destination:* brokerPath:[]BrokerId dispatchAsync:bool windowSize:int",
		typeTransactionInfo:        "TransactionInfo" + base + "connectionId:ConnectionId transactionId:* type:byte",
		typeDestinationInfo:        "DestinationInfo" + base + "connectionId:ConnectionId destination:* operationType:byte timeout:long brokerPath:[]BrokerId",
		typeRemoveSubscriptionInfo: "RemoveSubscriptionInfo" + base + "connectionId:ConnectionId subscriptionName clientId",
		typeKeepAliveInfo:          "KeepAliveInfo" + base,
		typeShutdownInfo:           "ShutdownInfo" + base,
		typeRemoveInfo:             "RemoveInfo" + base + "objectId:* lastDeliveredSequenceId:long",
		typeControlCommand:         "ControlCommand" + base + "command",
		typeFlushCommand:           "FlushCommand" + base,
		typeConnectionError:        "ConnectionError" + base + "exception:throwable connectionId:ConnectionId",
		typeConsumerControl:        "ConsumerControl" + base + "destination:* close:bool consumerId:ConsumerId prefetch:int flush:bool start:bool stop:bool",
		typeConnectionControl: "ConnectionControl" + base + `close:bool exit:bool faultTolerant:bool resume:bool suspend:bool
			connectedBrokers reconnectTo rebalanceConnection:bool token:bytes`,
		typeProducerAck:     "ProducerAck" + base + "producerId:ProducerId size:int",
		typeMessagePull:     "MessagePull" + base + "consumerId:ConsumerId destination:* timeout:long correlationId messageId:MessageId",
		typeMessageDispatch: "MessageDispatch" + base + "consumerId:ConsumerId destination:* message:* redeliveryCounter:int",
		typeMessageAck: "MessageAck" + base + `destination:* transactionId:* consumerId:ConsumerId ackType:byte
			firstMessageId:MessageId lastMessageId:MessageId messageCount:int poisonCause:throwable`,

		typeMessage:       "ActiveMQMessage" + message,
		typeBytesMessage:  "ActiveMQBytesMessage" + message,
		typeMapMessage:    "ActiveMQMapMessage" + message,
		typeObjectMessage: "ActiveMQObjectMessage" + message,
		typeStreamMessage: "ActiveMQStreamMessage" + message,
		typeTextMessage:   "ActiveMQTextMessage" + message,
		typeBlobMessage:   "ActiveMQBlobMessage" + message + "remoteBlobUrl mimeType deletedByBroker:bool",

		typeResponse:          "Response" + response,
		typeExceptionResponse: "ExceptionResponse" + response + "exception:throwable",
		typeDataArrayResponse: "DataArrayResponse" + response + "data:[]*",
		typeIntegerResponse:   "IntegerResponse" + response + "result:int",

		typeQueue:            "ActiveMQQueue" + named,
		typeQueue + 1:        "ActiveMQTopic" + named,
		typeQueue + 2:        "ActiveMQTempQueue" + named,
		typeQueue + 3:        "ActiveMQTempTopic" + named,
		typeBridgeFilter:     "NetworkBridgeFilter networkBrokerId:BrokerId messageTTL:int consumerTTL:int",
		typeMessageID:        "MessageId textView producerId:ProducerId producerSequenceId:long brokerSequenceId:long",
		typeLocalTransaction: "LocalTransactionId value:long connectionId:ConnectionId",
		typeXATransaction:    "XATransactionId formatId:int globalTransactionId:bytes branchQualifier:bytes",
		typeConnectionID:     "ConnectionId value",
		typeSessionID:        "SessionId connectionId value:long",
		typeConsumerID:       "ConsumerId connectionId sessionId:long value:long",
		typeProducerID:       "ProducerId connectionId value:long sessionId:long",
		typeBrokerID:         "BrokerId value",
	}
}

type class struct {
	code   byte
	name   string
	fields []field
}

type field struct {
	name, kind string
	array      bool
}

type classIndex struct {
	byCode [256]*class
	byName map[string]*class
}

var classes = sync.OnceValue(func() *classIndex {
	index := &classIndex{byName: map[string]*class{}}
	for code, description := range javaClasses() {
		words := strings.Fields(description)
		described := &class{code: code, name: javaPackage + words[0]}
		for _, word := range words[1:] {
			var f field
			f.name, f.kind, _ = strings.Cut(word, ":")
			f.kind, f.array = strings.CutPrefix(f.kind, "[]")
			if f.kind != "" && f.kind[0] >= 'A' && f.kind[0] <= 'Z' {
				f.kind = javaPackage + f.kind
			}
			described.fields = append(described.fields, f)
		}
		index.byCode[code], index.byName[described.name] = described, described
	}
	// A policy's conditionalNetworkBridgeFilterFactory makes a subclass.
	index.byName["org.apache.activemq.network.ConditionalNetworkBridgeFilterFactory$ConditionalNetworkBridgeFilter"] = index.byCode[typeBridgeFilter]
	return index
})
