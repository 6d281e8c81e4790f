"""An rclpy node that serves /switch and /grip. A goal at position 2 runs until it is cancelled; one at 3 refuses."""
import time

import rclpy
from control_msgs.action import GripperCommand
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import MultiThreadedExecutor
from std_srvs.srv import SetBool


def grip(goal):
    position = goal.request.command.position
    print(f'goal {position}')
    while position >= 2 and not goal.is_cancel_requested:
        time.sleep(0.01)
    goal.canceled() if goal.is_cancel_requested else goal.succeed()
    return GripperCommand.Result(position=position)


def cancel(goal):
    return CancelResponse.REJECT if goal.request.command.position == 3 else CancelResponse.ACCEPT


rclpy.init()
node = rclpy.create_node('gripper')
node.create_service(SetBool, '/switch', lambda request, _: SetBool.Response(success=request.data, message='rclpy ✓'))
ActionServer(node, GripperCommand, '/grip', grip, cancel_callback=cancel,
             callback_group=ReentrantCallbackGroup())
rclpy.spin(node, MultiThreadedExecutor(3))
