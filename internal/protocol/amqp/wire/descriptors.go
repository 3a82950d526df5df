package wire

// The descriptors of the specification's composite types.
const (
	descriptorOpen        = 0x10
	descriptorBegin       = 0x11
	descriptorAttach      = 0x12
	descriptorFlow        = 0x13
	descriptorTransfer    = 0x14
	descriptorDisposition = 0x15
	descriptorDetach      = 0x16
	descriptorEnd         = 0x17
	descriptorClose       = 0x18
	descriptorError       = 0x1D

	descriptorReceived = 0x23
	descriptorSource   = 0x28
	descriptorTarget   = 0x29

	descriptorDeleteOnClose = 0x2b

	descriptorCoordinator   = 0x30
	descriptorDeclare       = 0x31
	descriptorDischarge     = 0x32
	descriptorTransactional = 0x34

	descriptorMechanisms  = 0x40
	descriptorInit        = 0x41
	descriptorChallenge   = 0x42
	descriptorResponse    = 0x43
	descriptorSASLOutcome = 0x44

	descriptorHeader                = 0x70
	descriptorDeliveryAnnotations   = 0x71
	descriptorAnnotations           = 0x72
	descriptorProperties            = 0x73
	descriptorApplicationProperties = 0x74
	descriptorData                  = 0x75
	descriptorSequence              = 0x76
	descriptorValue                 = 0x77
	descriptorFooter                = 0x78

	descriptorNoLocal  = 0x0000468C_00000003
	descriptorSelector = 0x0000468C_00000004
)

// descriptors gives the number of each descriptor that a peer may send as a symbol.
var descriptors = map[string]uint64{
	"amqp:open:list": descriptorOpen, "amqp:begin:list": descriptorBegin, "amqp:attach:list": descriptorAttach,
	"amqp:flow:list": descriptorFlow, "amqp:transfer:list": descriptorTransfer, "amqp:disposition:list": descriptorDisposition,
	"amqp:detach:list": descriptorDetach, "amqp:end:list": descriptorEnd, "amqp:close:list": descriptorClose,
	"amqp:error:list": descriptorError, "amqp:source:list": descriptorSource, "amqp:target:list": descriptorTarget,

	"amqp:received:list": descriptorReceived, "amqp:accepted:list": uint64(Accepted), "amqp:rejected:list": uint64(Rejected),
	"amqp:released:list": uint64(Released), "amqp:modified:list": uint64(Modified), "amqp:declared:list": uint64(Declared),

	"amqp:coordinator:list": descriptorCoordinator, "amqp:declare:list": descriptorDeclare,
	"amqp:discharge:list": descriptorDischarge, "amqp:transactional-state:list": descriptorTransactional,

	"amqp:sasl-mechanisms:list": descriptorMechanisms, "amqp:sasl-init:list": descriptorInit,
	"amqp:sasl-challenge:list": descriptorChallenge, "amqp:sasl-response:list": descriptorResponse,
	"amqp:sasl-outcome:list": descriptorSASLOutcome,

	"amqp:header:list": descriptorHeader, "amqp:delivery-annotations:map": descriptorDeliveryAnnotations,
	"amqp:message-annotations:map": descriptorAnnotations, "amqp:properties:list": descriptorProperties,
	"amqp:application-properties:map": descriptorApplicationProperties, "amqp:data:binary": descriptorData,
	"amqp:amqp-sequence:list": descriptorSequence, "amqp:amqp-value:*": descriptorValue, "amqp:footer:map": descriptorFooter,

	"apache.org:no-local-filter:list": descriptorNoLocal, "apache.org:selector-filter:string": descriptorSelector,
}
