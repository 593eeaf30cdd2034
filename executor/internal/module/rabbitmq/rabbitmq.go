// Package rabbitmq manages a RabbitMQ server of version 3.8 or later. It runs only rabbitmqctl and
// rabbitmq-plugins, which talk to the node. Passwords go to them by standard input.
package rabbitmq

import "pinch/executor/internal/core/host"

// Functions are the execution functions of this package.
var Functions = host.Functions{
	"rabbitmq.add_user":               addUser{},
	"rabbitmq.add_vhost":              act{command: "add_vhost", key: "Added"},
	"rabbitmq.change_password":        changePassword{},
	"rabbitmq.check_password":         checkPassword{},
	"rabbitmq.clear_password":         act{command: "clear_password", key: "Password Cleared"},
	"rabbitmq.cluster_status":         nodeCommand{command: "cluster_status"},
	"rabbitmq.delete_policy":          deletePolicy{},
	"rabbitmq.delete_user":            act{command: "delete_user", key: "Deleted"},
	"rabbitmq.delete_vhost":           act{command: "delete_vhost", key: "Deleted"},
	"rabbitmq.disable_plugin":         switchPlugin{command: "disable", key: "Disabled"},
	"rabbitmq.enable_plugin":          switchPlugin{command: "enable", key: "Enabled"},
	"rabbitmq.force_reset":            nodeCommand{command: "force_reset"},
	"rabbitmq.join_cluster":           joinCluster{},
	"rabbitmq.list_available_plugins": listPlugins{all: true},
	"rabbitmq.list_enabled_plugins":   listPlugins{},
	"rabbitmq.list_permissions":       listPermissions{},
	"rabbitmq.list_policies":          listPolicies{},
	"rabbitmq.list_queues":            listQueues{},
	"rabbitmq.list_queues_vhost":      listVhostQueues{},
	"rabbitmq.list_user_permissions":  listUserPermissions{},
	"rabbitmq.list_users":             listUsers{},
	"rabbitmq.list_vhosts":            listVhosts{},
	"rabbitmq.plugin_is_enabled":      pluginIsEnabled{},
	"rabbitmq.policy_exists":          policyExists{},
	"rabbitmq.reset":                  nodeCommand{command: "reset"},
	"rabbitmq.set_permissions":        setPermissions{},
	"rabbitmq.set_policy":             setPolicy{},
	"rabbitmq.set_user_tags":          setUserTags{},
	"rabbitmq.start_app":              nodeCommand{command: "start_app"},
	"rabbitmq.status":                 nodeCommand{command: "status"},
	"rabbitmq.stop_app":               nodeCommand{command: "stop_app"},
	"rabbitmq.user_exists":            exists{command: "list_users", column: "user"},
	"rabbitmq.vhost_exists":           exists{command: "list_vhosts", column: "name"},
}

// States are the states of this package.
var States = host.States{
	"rabbitmq_plugin.disabled": pluginState{},
	"rabbitmq_plugin.enabled":  pluginState{enable: true},
	"rabbitmq_policy.absent":   policyAbsent{},
	"rabbitmq_policy.present":  policyPresent{},
	"rabbitmq_user.absent":     userAbsent{},
	"rabbitmq_user.present":    userPresent{},
	"rabbitmq_vhost.absent":    vhostAbsent{},
	"rabbitmq_vhost.present":   vhostPresent{},
}
