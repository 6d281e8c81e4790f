"""An ordinary rclpy robot: a lidar that sees nothing, an e-stop, a base, a brake service and a gripper."""

import os
import time

import rclpy
from control_msgs.action import GripperCommand
from geometry_msgs.msg import Twist
from rclpy.action import ActionServer, CancelResponse
from rclpy.executors import MultiThreadedExecutor
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool
from std_srvs.srv import SetBool

rclpy.init()
node = rclpy.create_node('base')
scan = node.create_publisher(LaserScan, 'scan', qos_profile_sensor_data)
estop = node.create_publisher(Bool, 'estop', 1)


def say(line):
    """One write, because print mixes the words of two threads."""
    os.write(1, f'{line}\n'.encode())


def sense():
    sweep = LaserScan(angle_min=-3.14, angle_max=3.14, angle_increment=6.28 / 359, range_min=0.1, range_max=10.0)
    sweep.ranges = [8.0] * 360
    sweep.header.stamp = node.get_clock().now().to_msg()
    scan.publish(sweep)
    estop.publish(Bool(data=False))


def brake(request, response):
    say(f'brake {request.data}')
    response.success, response.message = True, 'brake is on'
    return response


def grip(goal):
    """A position of 0 runs until it is cancelled."""
    position = goal.request.command.position
    say(f'grip {position}')
    while position == 0 and not goal.is_cancel_requested:
        time.sleep(0.01)
    if goal.is_cancel_requested:
        say('grip cancelled')
        goal.canceled()
    else:
        goal.succeed()
    return GripperCommand.Result(position=position, reached_goal=position != 0)


node.create_timer(0.05, sense)
node.create_subscription(Twist, 'cmd_vel', lambda twist: say(f'drive {twist.linear.x}'), 100)
if node.declare_parameter('servers', False).value:
    node.create_service(SetBool, 'brake', brake)
    ActionServer(node, GripperCommand, 'grip', grip, cancel_callback=lambda _: CancelResponse.ACCEPT,
                 callback_group=ReentrantCallbackGroup())
    rclpy.spin(node, MultiThreadedExecutor(3))
else:
    rclpy.spin(node)
